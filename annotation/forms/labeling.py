from typing import Any

from django import forms

from annotation.domain.labeling import batches
from annotation.forms.learning import REDUCTIONS
from annotation.models import Gold, Project, Solution
from rewardmodel.core.records import Mode
from rewardmodel.selection.strategies import WRONG_SHARE, Strategy

MODES = [
    (Mode.PHASE_2, "Phase 2: rate up to the first error"),
    (Mode.PHASE_1, "Phase 1: rate candidates and choose the path"),
    (Mode.EVERY_STEP, "Every step: go on after an error"),
]


class BatchForm(forms.Form):
    size = forms.IntegerField(label="Solutions", min_value=1, max_value=batches.MAX_SIZE)
    strategy = forms.ChoiceField(
        choices=[
            (Strategy.CONVINCING_WRONG, "Convincing wrong answers, then the best of the rest"),
            (Strategy.HALF_UNIFORM, "Half convincing wrong answers, half uniform"),
            (Strategy.UNIFORM, "Uniform"),
            (Strategy.UNCERTAINTY, "Where the model is least sure"),
        ]
    )
    wrong_share = forms.FloatField(
        label="Share of wrong answers", min_value=0, max_value=1, initial=WRONG_SHARE, required=False
    )
    again = forms.BooleanField(
        label="Include solutions that were labelled or in a batch before", required=False
    )
    mode = forms.ChoiceField(choices=MODES)
    alternatives = forms.BooleanField(
        label="In phase 2, offer alternatives to the first error",
        required=False,
        help_text="They come from other solutions that begin the same way.",
    )
    fresh = forms.BooleanField(
        label="Sample fresh candidates while people label",
        required=False,
        help_text="For each step in phase 1, and for the first error in phase 2.",
    )
    overlap = forms.IntegerField(
        label="Labels for each solution",
        min_value=1,
        max_value=batches.MAX_OVERLAP,
        initial=1,
        help_text="With two or more, agreement is measured and conflicts go to review.",
    )
    assignees = forms.TypedMultipleChoiceField(
        label="Give it only to",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick nobody to give it to everyone.",
    )
    per_problem = forms.IntegerField(label="At most this many of one problem", min_value=1, required=False)
    reduce = forms.ChoiceField(
        label="A solution's score",
        choices=REDUCTIONS,
        required=False,
    )
    seed = forms.IntegerField(required=False, help_text="The same seed gives the same picks.")

    def __init__(self, project: Project, within: dict[str, Any] | None, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.within = within
        members = project.members.filter(active=True).order_by("user__username")
        self.fields["assignees"].choices = members.values_list("pk", "user__username")  # type: ignore[attr-defined]
        if within is None:
            del self.fields["again"]
        if not project.generator:
            del self.fields["fresh"]

    def plan(self) -> batches.Plan:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        return batches.Plan(within=self.within, **given)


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


class InstructionsForm(forms.Form):
    text = forms.CharField(
        label="Instructions",
        max_length=100_000,
        widget=forms.Textarea({"rows": 28, "class": "code"}),
        help_text="Markdown, with LaTeX between $ signs.",
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput)
