from typing import Any

from django import forms

from annotation.models import Gold, Solution


class GoldForm(forms.Form):
    first_errors = forms.TypedMultipleChoiceField(coerce=int, required=False)
    no_error = forms.BooleanField(label="The solution has no error", required=False)
    explanation = forms.CharField(
        max_length=5000,
        widget=forms.Textarea({"rows": 3}),
        help_text="Required. Admins see it beside a missed answer, and labelers only after their screening.",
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
    seen = forms.IntegerField(widget=forms.HiddenInput, min_value=0)
    accept = forms.IntegerField(required=False)
    reject = forms.BooleanField(required=False)
    overrule = forms.BooleanField(required=False)
    note = forms.CharField(label="Note on the ruling", required=False, max_length=5000)

    def clean(self) -> dict[str, Any]:
        if sum(bool(self.cleaned_data.get(name)) for name in ("accept", "reject", "overrule")) != 1:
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
