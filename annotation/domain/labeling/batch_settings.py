"""A batch's options. The pages, the API, the command and the loop's policy are all made from these."""

from typing import Any, Self

from pydantic import model_validator

from rewardmodel.core.records import Mode
from rewardmodel.core.settings import Settings, setting
from rewardmodel.scoring.scores import Reduce
from rewardmodel.selection.picks import WRONG_SHARE
from rewardmodel.selection.strategies import Strategy

DEFAULT_SIZE = 100
MAX_SIZE = 100_000
MAX_OVERLAP = 20


class BatchSettings(Settings, frozen=True):
    size: int = setting(..., "Solutions", "How many to pick for a batch.", ge=1, le=MAX_SIZE)
    strategy: Strategy = setting(
        Strategy.CONVINCING_WRONG, "Strategy", "Until there is a model, all but informative pick uniformly."
    )
    mode: Mode = setting(
        Mode.PHASE_2, "Mode", "How the solutions are rated. Settings holds the project's default."
    )
    overlap: int = setting(
        1,
        "Labels for each solution",
        "With two or more, agreement is measured and conflicts go to review.",
        ge=1,
        le=MAX_OVERLAP,
    )
    model: str | int | None = setting(
        None, "Model that picks", "An id, imported, judges or judge:NAME. Default: the promoted model."
    )
    reduce: Reduce | None = setting(
        None, "Score aggregation", "How step scores make a solution's. Default: the model's own score."
    )
    wrong_share: float = setting(WRONG_SHARE, "Share of wrong answers", "For convincing-wrong.", ge=0, le=1)
    per_problem: int | None = setting(None, "At most this many of one problem", "Default: no cap.", ge=1)
    seed: int | None = setting(None, "Seed", "The same seed gives the same picks.", gt=-(2**63), lt=2**63)
    alternatives: bool = setting(
        False,
        "In phase 2, offer alternatives to the first error",
        "They come from other solutions that begin the same way.",
    )
    fresh: bool = setting(
        False,
        "Sample fresh candidates while people label",
        "From the project's generator: for each step in phase 1, and for the first error in phase 2.",
    )
    assignees: tuple[str, ...] = setting((), "Give it only to", "User names. Default: everyone.")
    suggest: str | None = setting(
        None,
        "Show labelers the verdict of",
        "judges, or judge:NAME. People tend to adopt what they are shown, so such labels measure nothing.",
        max_length=300,
    )
    blind_share: float = setting(
        0.25, "Share that stays blind", "Of a batch with suggestions, to compare with.", ge=0.05, le=1
    )

    @model_validator(mode="after")
    def _options_fit_together(self) -> Self:
        if self.fresh and self.mode is Mode.EVERY_STEP:
            raise ValueError("Fresh candidates are for phase 1, and for alternatives in phase 2.")
        if self.suggest and self.mode is Mode.PHASE_1:
            raise ValueError("A judge's verdict is on a whole solution, so phase 1 cannot show one.")
        if self.assignees and self.overlap > len(set(self.assignees)):
            raise ValueError(f"{self.overlap} labels a solution need at least as many labelers.")
        return self

    def or_mode(self, default: str) -> Self:
        """These options, with the project's default mode if they name none."""
        return self if "mode" in self.model_fields_set else self.but(mode=default)

    def plan(self, **scope: Any) -> "BatchPlan":
        return BatchPlan(**self.model_dump(include=set(BatchSettings.model_fields)), **scope)


class BatchPlan(BatchSettings, frozen=True):
    """A batch's options, with what it draws on and where its picks go. These are a batch job's parameters."""

    within: dict[str, Any] | None = None
    """Filters from Browse. With them the batch draws on any split, and gets no validation picks."""
    audit: bool = False
    """Whether `within` only names the solutions that an audit is a uniform sample of."""
    again: bool = False
    """Whether solutions that were labelled or batched before may be picked."""
    label_budget: int | None = None
    top_up: int | None = None
    """The id of an open batch to add to, by the scores that its selector has already given."""
