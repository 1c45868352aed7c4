"""Forms for a project's kind, and for what goes with it."""

from typing import Any

from django import forms

from annotation.forms.batches import MODES
from annotation.models import Project
from rewardmodel.core.errors import Refusal
from rewardmodel.labels.tags import MAX_TAGS, clean_tags

KINDS = {
    Project.Kind.MATHS: "Maths: solutions whose final answers can be graded",
    Project.Kind.AGENT: "Agent: conversations with tool calls, rated at every turn",
    Project.Kind.GENERAL: "General: any other reasoning in steps",
}


def kind_field(**options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=list(KINDS.items()), widget=forms.RadioSelect, **options)


class KindForm(forms.Form):
    kind = kind_field()


class TagsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(value).splitlines()
        try:
            # A list on one line is one with commas.
            tags = clean_tags(lines[0].split(",") if len(lines) == 1 else lines)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        if len(tags) > MAX_TAGS:
            raise forms.ValidationError(f"Give at most {MAX_TAGS} tags, so that each has a key.")
        return tags


class LabelingForm(forms.Form):
    tags = TagsField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 8}),
        help_text=f"The kinds of error, one a line and {MAX_TAGS} at most. Labels keep a removed tag.",
    )
    requires_tag = forms.BooleanField(label="Require a tag on each negative step", required=False)
    requires_corrected_step = forms.BooleanField(
        label="Require each negative step to be written as it should have been", required=False
    )
    default_mode = forms.ChoiceField(
        label="Default mode",
        choices=list(MODES.items()),
        help_text="For a new batch, unless you choose another. Retrain goes on in the last batch's mode.",
    )
    tutorial = forms.ChoiceField(choices=Project.Kind.choices)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data, initial={name: getattr(project, name) for name in self.base_fields})

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("requires_tag") and self.cleaned_data.get("tags") == []:
            self.add_error("tags", "A tag can be required only if there are some.")
        return self.cleaned_data
