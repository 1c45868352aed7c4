"""Forms for joining a project and for running its team."""

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm

from annotation.domain.people import hours
from annotation.forms.described import add_errors
from annotation.models import Membership, Project, Role, User
from rewardmodel.core.errors import InvalidFields
from rewardmodel.core.validation import validated

ROLES = [
    (Role.LABELER, "Labeler: labels tasks"),
    (Role.RESEARCHER, "Researcher: also browses, trains and opens batches"),
    (Role.ADMIN, "Admin: also imports, exports, reviews and runs the team"),
]


class InviteForm(forms.Form):
    note = forms.CharField(label="Who is it for?", max_length=100, required=False)
    role = forms.ChoiceField(choices=ROLES)


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=ROLES)


class JoinForm(UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Letters, digits and @ . + - _"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = "At least 8 characters, and not a common one."
        self.fields["password2"].help_text = ""


class LinkForm(forms.Form):
    password = forms.CharField(
        label="Your Stepmark password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user

    def clean_password(self) -> str:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")
        return ""


def _rate(label: str, **attrs: str) -> forms.DecimalField:
    return forms.DecimalField(
        label=label,
        required=False,
        min_value=0,
        max_value=hours.MAX_RATE,
        decimal_places=4,
        widget=forms.NumberInput({"step": "any", **attrs}),
    )


class HoursForm(forms.Form):
    since = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To, and including", widget=forms.DateInput({"type": "date"}))
    rate = _rate("Rate")
    per = forms.ChoiceField(label="For each", choices=[(per.value, per.capitalize()) for per in hours.Per])
    max_minutes = forms.IntegerField(
        label="Cap a task at", required=False, widget=forms.NumberInput({"placeholder": "minutes"})
    )

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        self.members = list(project.members.select_related("user"))
        for member in self.members:
            label = f"Rate of {member}"
            attrs = {"aria-label": label, "placeholder": data.get("rate", ""), "style": "width: 6rem"}
            self.fields[f"rate-{member.pk}"] = _rate(label, **attrs)

    def main(self) -> list[forms.BoundField]:
        """The terms, and any own rate that is wrong, since there is then no table to mend it in."""
        return [field for field in self if field.name in hours.Terms.model_fields or field.errors]

    def rate_of(self, member: Membership) -> forms.BoundField:
        return self[f"rate-{member.pk}"]

    def own_rates(self) -> dict[int, Decimal]:
        given = {member.pk: self.cleaned_data[f"rate-{member.pk}"] for member in self.members}
        return {pk: rate for pk, rate in given.items() if rate is not None}

    def clean(self) -> dict[str, Any]:
        try:
            given = {name: self.cleaned_data.get(name) for name in hours.Terms.model_fields}
            self.terms = validated(hours.Terms, given)
        except InvalidFields as invalid:
            add_errors(self, invalid)
        return self.cleaned_data
