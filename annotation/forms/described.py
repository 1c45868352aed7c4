"""A form with a field for each setting that a `Settings` class describes."""

from collections.abc import Mapping
from datetime import date
from enum import EnumType
from typing import Any, ClassVar

from django import forms

from rewardmodel.core.errors import InvalidFields
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.core.settings import Setting, Settings

_PLAIN_FIELDS = {int: forms.IntegerField, float: forms.FloatField, str: forms.CharField}
_NAMES = {
    "prm": "PRM",
    "orm": "ORM",
    "lora": "LoRA",
    "bf16": "bf16",
    "tensorboard": "TensorBoard",
    "mlflow": "MLflow",
    "wandb": "Weights & Biases",
    "float32": "float32",
    "batch": "Each batch",
    "labels": "New labels",
    "manual": "Only by hand",
    "human": "People",
    "simulated": "Simulation",
    **{method.value: f"A machine: {method}" for method in AutolabelMethod},
}


def _field(setting: Setting) -> forms.Field:
    common: dict[str, Any] = {
        "label": setting.title,
        "help_text": setting.description,
        "required": setting.required,
    }
    if setting.many and setting.type is str:
        return forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple, **common)
    if isinstance(setting.type, EnumType):
        choices = [(value, _NAMES.get(value, value.capitalize())) for value in map(str, setting.type)]
        if setting.many:
            return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **common)
        return forms.ChoiceField(
            choices=choices if setting.default else [("", "Default"), *choices],
            initial=setting.default,
            **common,
        )
    if setting.type is bool and setting.default is None:
        return forms.ChoiceField(choices=[("", "Default"), (True, "On"), (False, "Off")], **common)
    if setting.type is bool:
        return forms.BooleanField(initial=setting.default, **common)
    if setting.type is date:
        return forms.DateField(widget=forms.DateInput({"type": "date"}), **common)
    widget = forms.Textarea({"rows": setting.lines}) if setting.lines > 1 else None
    return _PLAIN_FIELDS[setting.type](initial=setting.default, widget=widget, **common)


def as_choices(labels: Mapping[Any, str]) -> list[tuple[str, str]]:
    """Return choices with text values, since a template would call a value that is callable."""
    return [(str(value), label) for value, label in labels.items()]


def add_errors(form: forms.BaseForm, invalid: InvalidFields) -> None:
    """Put each cause beside its field, unless that field has an error already."""
    for name, cause in invalid.causes:
        if name not in form.errors:
            form.add_error(name if name in form.fields else None, f"{cause.removesuffix('.')}.")


class DescribedForm(forms.Form):
    """The fields named in `MAIN` are in plain view, and the others are folded away."""

    DESCRIBED: ClassVar[type[Settings]]
    MAIN: ClassVar[tuple[str, ...]]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields = {setting.name: _field(setting) for setting in self.DESCRIBED.described()} | self.fields

    def choose(self, name: str, choices: Mapping[Any, str]) -> None:
        """Offer these values for a setting, each under its label."""
        field = self.fields[name]
        if not isinstance(field, forms.ChoiceField):
            field = forms.ChoiceField(label=field.label, help_text=field.help_text, required=False)
        field.choices = as_choices(choices)
        self.fields[name] = field

    def main(self) -> list[forms.BoundField]:
        return [self[name] for name in self.MAIN]

    def more(self) -> list[forms.BoundField]:
        return [field for field in self if field not in self.main()]

    def has_more(self) -> bool:
        """Whether a setting beyond the main ones is in use, and so should not be hidden."""
        return any(
            field.errors
            or (field.value() is not None and field.field.has_changed(field.field.initial, field.value()))
            for field in self.more()
        )

    def clean(self) -> dict[str, Any]:
        try:
            self.settings()
        except InvalidFields as invalid:
            add_errors(self, invalid)
        return self.cleaned_data

    def settings(self) -> Any:
        """The chosen settings. An empty field means None where that is allowed, and otherwise the default."""
        given = {}
        for setting in self.DESCRIBED.described():
            if (value := self.cleaned_data.get(setting.name)) not in (None, ""):
                given[setting.name] = value
            elif setting.optional:
                given[setting.name] = None
        return self.DESCRIBED(**given)
