"""Forms that start a model's work."""

from typing import Any

from django import forms

from annotation.domain.learning import pasted_solutions, registry, training
from annotation.forms.described import DescribedForm, as_choices
from annotation.models import ModelVersion, Project
from rewardmodel.core.records import Kind
from rewardmodel.scoring.scores import Reduce

REDUCTIONS = {
    "": "The model's own score",
    Reduce.PRODUCT: "Product of the step scores",
    Reduce.MIN: "Lowest step score",
    Reduce.MEAN: "Mean step score",
    Reduce.LAST: "Last step's score",
}


def _named(models: Any) -> list[tuple[int, str]]:
    return [
        (m.pk, f"Model {m.pk}: {m.kind.upper()}, {m.base.rpartition('/')[2]}") for m in models.order_by("-pk")
    ]


class TrainForm(DescribedForm):
    DESCRIBED = training.Recipe
    MAIN = ("kind", "base_model", "preset", "pooling", "tune")

    math_text = forms.FileField(
        label="Mathematical text to read first",
        required=False,
        help_text="JSON Lines, CSV or Parquet, with a text column or with problems and solutions. "
        "Rows that quote a validation or test problem are left out.",
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["base_model"].widget.attrs |= {
            "placeholder": "The default for the worker's hardware",
            "list": "bases",
        }
        self.fields["warm_start"] = forms.ChoiceField(
            label="Warm start",
            choices=[("", "No: start from the base"), *_named(registry.trained(project))],
            required=False,
            help_text="Go on from an earlier model's weights, in place of the base.",
        )


class AddModelForm(forms.Form):
    name = forms.CharField(
        label="Name on the Hugging Face Hub", max_length=200, help_text="Such as Qwen/Qwen2.5-Math-PRM-7B."
    )
    step_marker = forms.CharField(
        max_length=100,
        required=False,
        strip=False,
        help_text=r"The text after each step, at which the model rates it. Write \n for a newline, which is "
        "TRL's default. Leave it empty for Qwen2.5-Math-PRM and for models that Stepmark trained.",
    )


class PasteForm(forms.Form):
    model = forms.ChoiceField()
    problem = forms.CharField(
        widget=forms.Textarea({"rows": 3}), max_length=pasted_solutions.MAX_PASTED_LENGTH
    )
    completion = forms.CharField(
        label="Solution",
        widget=forms.Textarea({"rows": 10}),
        max_length=pasted_solutions.MAX_PASTED_LENGTH,
        help_text="It is split into steps like the project's own solutions, and is not added to them.",
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["model"].choices = _named(registry.runnable(project))  # type: ignore[attr-defined]


class EvaluateForm(forms.Form):
    reduce = forms.ChoiceField(label="Score aggregation", choices=as_choices(REDUCTIONS), required=False)
    orm = forms.ChoiceField(label="Beside the ORM", required=False)

    def __init__(self, model: ModelVersion, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        orms = _named(model.project.model_versions.filter(kind=Kind.ORM))
        self.fields["orm"].choices = orms  # type: ignore[attr-defined]
        if not orms:
            del self.fields["orm"]
        if not model.rates_steps:
            self.fields.clear()
