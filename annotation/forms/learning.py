"""Forms that start a model's work."""

from typing import Any

from django import forms

from annotation.domain.generation import best_of_n
from annotation.domain.learning import model_servers, pasted_solutions, registry, training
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
    MAIN = ("kind", "base_model", "preset", "pooling", "tune", "surprise")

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
        max_length=200,
        required=False,
        help_text="On the Hugging Face Hub or on the server, such as Qwen/Qwen2.5-Math-PRM-7B.",
    )
    url = forms.ChoiceField(
        label="Server",
        required=False,
        help_text="vLLM or serve-model. The operator lists those that may be called, in STEPMARK_SERVERS.",
    )
    step_marker = forms.CharField(
        max_length=100,
        required=False,
        strip=False,
        help_text=r"The text after each step, at which the model rates it. Write \n for a newline, which is "
        "TRL's default. Leave it empty for a server, for Qwen's, Math-Shepherd's and RLHFlow's PRMs, and for "
        "models that Stepmark trained.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        servers = [("", "None: a worker runs the model"), *((url, url) for url in model_servers.listed())]
        self.fields["url"].choices = servers  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        if not (self.errors or self.cleaned_data["name"] or self.cleaned_data["url"]):
            self.add_error("name", "Give the model's name, or choose a server.")
        return self.cleaned_data


class PasteForm(forms.Form):
    model = forms.ChoiceField()
    problem = forms.CharField(
        widget=forms.Textarea({"rows": 3}), max_length=pasted_solutions.MAX_PASTED_LENGTH
    )
    completion = forms.CharField(
        label="Solution",
        required=False,
        widget=forms.Textarea({"rows": 10}),
        max_length=pasted_solutions.MAX_PASTED_LENGTH,
        help_text="It is split into steps like the project's own solutions, and is not added to them.",
    )
    n = forms.IntegerField(
        label="Solutions to sample",
        min_value=1,
        max_value=best_of_n.MAX_N,
        initial=best_of_n.DEFAULT_N,
        required=False,
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.samples = "sample" in self.data
        self.fields["model"].choices = _named(registry.runnable(project))  # type: ignore[attr-defined]

    def clean_completion(self) -> str:
        if not (self.samples or self.cleaned_data["completion"]):
            raise forms.ValidationError("Paste a solution, or have some sampled.")
        return self.cleaned_data["completion"]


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
