"""Forms for a batch's options: on their own page, on the Retrain page, and in the loop's policy."""

from typing import Any, ClassVar

from django import forms
from django.utils.text import capfirst

from annotation.domain.judging import judge_scores
from annotation.domain.labeling.batch_settings import BatchPlan, BatchSettings
from annotation.domain.loop.loop_policy import Policy
from annotation.forms.described import DescribedForm
from annotation.forms.learning import REDUCTIONS
from annotation.models import Project
from rewardmodel.core.records import Mode
from rewardmodel.selection.strategies import Strategy

MODES = {
    Mode.PHASE_2: "Phase 2: rate up to the first error",
    Mode.PHASE_1: "Phase 1: rate candidates and choose the path",
    Mode.EVERY_STEP: "Every step: go on after an error",
}


class BatchOptionsForm(DescribedForm):
    DESCRIBED: ClassVar[type[BatchSettings]] = BatchSettings
    MAIN: ClassVar[tuple[str, ...]] = ("size", "strategy", "mode", "overlap")

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        models = project.model_versions.only("origin", "base", "project").order_by("-pk")
        judges = judge_scores.choices(project)
        members = project.members.filter(active=True).order_by("user__username")
        self.names = {str(pk): name for pk, name in members.values_list("pk", "user__username")}
        self.choose("strategy", {strategy: strategy.label for strategy in Strategy})
        self.choose("mode", MODES)
        self.initial = {"mode": project.default_mode, **self.initial}
        self.choose("reduce", REDUCTIONS)
        self.choose(
            "model",
            {
                "": "The promoted model",
                **{m.pk: capfirst(str(m)) for m in models if not m.is_judge},
                **judges,
            },
        )
        self.choose("suggest", {"": "Nobody", **judges})
        # An earlier job or a command gives a judge by its id.
        for name in ("model", "suggest"):
            given = next((m for m in models if m.is_judge and str(m.pk) == str(self.initial.get(name))), None)
            self.initial = {**self.initial, name: judge_scores.name_of(given)} if given else self.initial
        self.choose("assignees", self.names)
        named = self.initial.get("assignees", ())
        self.initial = {**self.initial, "assignees": [pk for pk, name in self.names.items() if name in named]}
        self.fields["model"].help_text = ""
        self.fields["reduce"].help_text = "How step scores make a solution's."
        self.fields["assignees"].help_text = "Tick nobody to give it to everyone."
        self.fields[
            "suggest"
        ].help_text = "People tend to adopt what they see, so such labels measure nothing."
        if not judges:
            del self.fields["suggest"], self.fields["blind_share"]
            offered = (strategy for strategy in Strategy if strategy is not Strategy.DISAGREEMENT)
            self.choose("strategy", {strategy: strategy.label for strategy in offered})
        if not project.generator:
            del self.fields["fresh"]

    def clean_assignees(self) -> list[str]:
        return [self.names[pk] for pk in self.cleaned_data["assignees"]]


class BatchForm(BatchOptionsForm):
    again = forms.BooleanField(
        label="Include solutions that were labelled or in a batch before", required=False
    )

    def __init__(self, project: Project, within: dict[str, Any] | None, *args: Any, **kwargs: Any) -> None:
        super().__init__(project, *args, **kwargs)
        self.within = within
        if within is None:
            del self.fields["again"]

    def main(self) -> list[forms.BoundField]:
        return [*super().main(), *([] if self.within is None else [self["again"]])]

    def plan(self) -> BatchPlan:
        return self.settings().plan(within=self.within, again=self.cleaned_data.get("again", False))


class NextBatchForm(BatchOptionsForm):
    """The batch that follows a retrain. It shares a page with the training settings."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["size"].label = "Size of the next batch"

    def add_prefix(self, field_name: str) -> str:
        return "batch_seed" if field_name == "seed" else field_name


class PolicyForm(BatchOptionsForm):
    DESCRIBED = Policy
    MAIN = ("retrain", "size", "strategy", "overlap", "generations", "label_budget")
