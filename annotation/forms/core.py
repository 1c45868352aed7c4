from typing import Any

from django import forms

from annotation.domain.core import projects
from annotation.domain.core.announcements import Topic
from annotation.domain.core.projects import MAX_NAME
from annotation.forms.kinds import kind_field
from annotation.models import Project
from annotation.models.projects import MAX_GOLD_PERCENT
from rewardmodel.core.errors import Refusal
from rewardmodel.text.steps import SplitBy, Splitter


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME, widget=forms.TextInput({"autofocus": True}))
    kind = kind_field(
        required=False,
        initial=Project.Kind.MATHS,
        help_text="It sets the first instructions, tutorial, mode, grader and tags. You can change each.",
    )

    def clean_kind(self) -> str:
        return self.cleaned_data["kind"] or Project.Kind.MATHS


class ConfirmNameForm(forms.Form):
    """Typing a name guards what cannot be undone against a slip, and against a page that has gone stale."""

    confirm = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, name: str, data: Any) -> None:
        super().__init__(data)
        self.name = name
        self.fields["confirm"].label = f"Type “{name}” to confirm"

    def clean_confirm(self) -> str:
        if self.cleaned_data["confirm"].casefold().split() != self.name.casefold().split():
            raise forms.ValidationError("That is not the name, so nothing was changed.")
        return self.name


class WebhookForm(forms.Form):
    url = forms.CharField(label="Address", max_length=2000, widget=forms.URLInput)
    events = forms.MultipleChoiceField(
        label="Send a message when",
        choices=Topic.choices,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one."},
    )


class SettingsForm(forms.ModelForm):
    SECTIONS = {
        "Project": ["name"],
        "Splitting into steps": ["split_by", "separator", "min_step_length", "rate_thinking"],
        "Grading": ["grades_answers", "answer_marker"],
        "Labeling": ["allow_first_error_jump", "lease_minutes"],
        "Quality": ["screening_size", "pass_percent", "gold_percent", "gold_before_pause"],
    }

    separator = forms.CharField(
        required=False, strip=False, max_length=100, help_text="Used when splitting by separator."
    )

    class Meta:
        model = Project
        fields = [
            "name",
            "split_by",
            "separator",
            "min_step_length",
            "rate_thinking",
            "grades_answers",
            "answer_marker",
            "allow_first_error_jump",
            "lease_minutes",
            "screening_size",
            "pass_percent",
            "gold_percent",
            "gold_before_pause",
        ]
        labels = {
            "min_step_length": "Shortest step, in characters",
            "rate_thinking": "Rate a model's thinking as steps",
            "grades_answers": "Grade final answers against the reference",
            "allow_first_error_jump": "Allow “first error here”",
            "lease_minutes": "Minutes that an idle labeler keeps a task",
            "screening_size": "Screening questions",
            "pass_percent": "Agreement with gold needed, in percent",
            "gold_percent": "Hidden gold, in percent of a labeler's tasks",
            "gold_before_pause": "Gold answers before anyone is paused",
        }
        help_texts = {
            "split_by": "Auto chooses among headings, lists, blank lines and lines for each solution. "
            "Sections cuts a long trace into 20 to 30 parts; rate its thinking too.",
            "min_step_length": "A shorter piece joins its neighbour.",
            "rate_thinking": "Otherwise it is shown folded above the steps.",
            "grades_answers": "Outside mathematics, turn this off and import each outcome as “correct”.",
            "answer_marker": "Text that stands before the final answer, such as RESULT: or <out>. Boxes and "
            "the usual phrases need none. Stored solutions keep their grades until you grade again.",
            "allow_first_error_jump": "For long traces: one key marks a step negative, and unrated steps "
            "before it positive.",
            "screening_size": "Screening starts once the project has this many screening questions.",
            "pass_percent": "To pass the screening, and to stay above on hidden gold.",
            "gold_percent": "They come at random, and nobody gets a question twice. 0 turns them off.",
        }

    def __init__(self, data: Any = None, *args: Any, **kwargs: Any) -> None:
        # The first release counted questions a batch, and a batch held 100 solutions by default.
        if data and "gold_percent" not in data and str(data.get("gold_per_batch")).isdecimal():
            data = data.copy()
            data["gold_percent"] = min(int(data["gold_per_batch"][:9]), MAX_GOLD_PERCENT)
        super().__init__(data, *args, **kwargs)

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in self.SECTIONS.items()]

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        try:
            if name != self.instance.name:
                projects.require_free(name, self.instance)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return name

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        try:
            Splitter(SplitBy(data.get("split_by", SplitBy.AUTO)), data.get("separator", ""))
        except Refusal as refusal:
            self.add_error("separator", str(refusal))
        return data
