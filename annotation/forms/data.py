from typing import Any

from django import forms

from annotation.domain import exporting, importing
from annotation.models import Annotation, Gold, Solution
from annotation.models.fields import choices
from rewardmodel.formats.reading import Format
from rewardmodel.grading.plain import LONGEST_ANSWER
from rewardmodel.records import Grade, Split


class UploadForm(forms.Form):
    file = forms.FileField(help_text="JSON Lines, a JSON array, CSV or Parquet, up to 1 GB.")
    split = forms.ChoiceField(
        label="Split for new problems",
        choices=[("", "As the rows say, or else dealt 80 / 10 / 10"), *choices(Split)],
        required=False,
    )
    format = forms.ChoiceField(
        choices=[("", "Tell from the keys"), (Format.PLAIN, "Plain"), (Format.PRM800K, "PRM800K")],
        required=False,
    )
    mapping = forms.CharField(
        label="Rename keys",
        required=False,
        max_length=1000,
        help_text="If your keys differ from ours: question=problem, published_correct=correct",
    )

    def options(self) -> importing.Options:
        data = self.cleaned_data
        pairs = tuple(pair for pair in data["mapping"].split(",") if pair.strip())
        return importing.Options(data["format"], data["split"], pairs)


class ExportForm(forms.Form):
    format = forms.ChoiceField(
        choices=[
            (exporting.Format.PRM800K, "PRM800K: one record a label"),
            (exporting.Format.TRL, "TRL stepwise: resolved labels as booleans"),
            (exporting.Format.SOLUTIONS, "Solutions: steps, grades and scores, without labels"),
        ],
        required=False,
    )
    source = forms.ChoiceField(
        label="Labels by",
        choices=[
            (Annotation.Source.HUMAN, "People"),
            (Annotation.Source.MODEL, "Machines"),
            (Annotation.Source.SIMULATED, "Simulation"),
            (exporting.ALL_SOURCES, "Any source"),
        ],
        required=False,
    )
    resolved = forms.BooleanField(
        label="One resolved label a solution",
        required=False,
        help_text="Follows rulings, and leaves out gold answers, unfinished labels and unsettled conflicts.",
    )
    agreed = forms.BooleanField(
        label="Of machines' labels, only those on which two ways agree", required=False
    )


class CorrectionForm(forms.Form):
    answer = forms.CharField(max_length=LONGEST_ANSWER, required=False)
    grade = forms.ChoiceField(choices=choices(Grade), required=False)


class MoveForm(forms.Form):
    to = forms.ChoiceField(label="Move to", choices=choices(Split))


class GoldForm(forms.Form):
    first_errors = forms.TypedMultipleChoiceField(coerce=int, required=False)
    no_error = forms.BooleanField(label="The solution has no error", required=False)
    explanation = forms.CharField(
        max_length=5000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Admins see it beside a missed answer. Labelers see it only after their screening.",
    )
    use = forms.ChoiceField(choices=Gold.Use.choices)

    def __init__(self, solution: Solution, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["first_errors"].choices = [(i, i) for i in range(solution.step_count)]  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        if bool(self.cleaned_data.get("first_errors")) == self.cleaned_data.get("no_error"):
            raise forms.ValidationError("Either tick the acceptable steps, or say that there is no error.")
        return self.cleaned_data


class RulingForm(forms.Form):
    seen = forms.IntegerField(widget=forms.HiddenInput)
    accept = forms.IntegerField(required=False)
    reject = forms.BooleanField(required=False)
    note = forms.CharField(label="Note on the ruling", required=False, max_length=5000)

    def clean(self) -> dict[str, Any]:
        if bool(self.cleaned_data.get("accept")) == self.cleaned_data.get("reject"):
            raise forms.ValidationError("Accept one label, or reject them all.")
        return self.cleaned_data
