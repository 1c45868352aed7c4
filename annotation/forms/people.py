"""Forms for joining a project and for running its team."""

from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm

from annotation.models import Role, User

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
