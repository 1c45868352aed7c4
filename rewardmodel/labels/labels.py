"""One labeler's judgement of one solution, in the shape of PRM800K's `label`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from rewardmodel.core.records import Alternative, FinishReason, Mode, Rating, Trajectory, first_error
from rewardmodel.core.validation import MAX_STEPS, Text


class Completion(BaseModel):
    text: Text
    rating: Rating | None = None
    flagged: bool | None = None

    @property
    def only_flagged(self) -> bool:
        return bool(self.flagged) and self.rating is None


class HumanCompletion(BaseModel):
    text: Text
    rating: Rating | None = None
    source: str = "human"
    flagged: bool | None = False
    corrected_rating: Rating | None = Field(default=None, exclude_if=lambda rating: rating is None)


class LabelStep(BaseModel):
    completions: list[Completion] | None = None
    human_completion: HumanCompletion | None = None
    chosen_completion: int | None = None

    @model_validator(mode="after")
    def _chosen_exists(self) -> Self:
        chosen = self.chosen_completion
        if chosen is not None and not 0 <= chosen < len(self.completions or ()):
            raise ValueError(f"`chosen_completion` {chosen} is not one of the step's completions")
        return self


class RatedStep(NamedTuple):
    """The completion that a label's path takes at one position, and those that it passes over."""

    taken: Completion
    others: list[Completion]


class Tally(NamedTuple):
    """A label in a few numbers. `errors` are the places of its path's negative steps."""

    finish_reason: FinishReason
    has_verdict: bool
    errors: list[int]
    flagged: bool
    positives: int
    neutrals: int
    negatives: int
    total_time: float


class Label(BaseModel):
    steps: list[LabelStep] = Field(max_length=MAX_STEPS)
    total_time: int | float | None = None
    finish_reason: FinishReason

    @property
    def finished(self) -> bool:
        return self.finish_reason in (FinishReason.SOLUTION, FinishReason.FOUND_ERROR)

    @property
    def has_verdict(self) -> bool:
        """Whether the label finds an error or finds the solution clean.

        A step that is flagged and not rated may be wrong, so a label with such a step finds nothing clean.
        """
        if not self.finished:
            return False
        if not any(completion.only_flagged for completion in self.completions()):
            return True
        return Rating.NEGATIVE in self.ratings() or not any(step.taken.only_flagged for step in self.path())

    def completions(self) -> list[Completion]:
        return [completion for step in self.steps for completion in step.completions or ()]

    def path(self) -> list[RatedStep]:
        path = []
        for step in self.steps:
            completions = step.completions or []
            if step.chosen_completion is not None:
                taken = completions[step.chosen_completion]
            elif written := step.human_completion:
                # A labeler's own step is right, unless someone rated it later.
                rating = Rating.POSITIVE if written.corrected_rating is None else written.corrected_rating
                taken = Completion(text=written.text, rating=rating, flagged=written.flagged)
            elif completions and self.finished:
                # Nothing is chosen at the first error.
                taken = next((c for c in completions if c.rating is Rating.NEGATIVE), completions[0])
            else:
                break
            path.append(RatedStep(taken, [c for c in completions if c is not taken]))
        return path

    def ratings(self) -> list[Rating | None]:
        return [step.taken.rating for step in self.path()]

    def tally(self) -> Tally:
        completions = self.completions()
        given = [completion.rating for completion in completions]
        return Tally(
            finish_reason=self.finish_reason,
            has_verdict=self.has_verdict,
            errors=[i for i, rating in enumerate(self.ratings()) if rating is Rating.NEGATIVE],
            flagged=any(completion.flagged for completion in completions),
            positives=given.count(Rating.POSITIVE),
            neutrals=given.count(Rating.NEUTRAL),
            negatives=given.count(Rating.NEGATIVE),
            total_time=self.total_time or 0,
        )


def label_from_ratings(steps: Sequence[str], ratings: Sequence[Rating | None]) -> tuple[Label, Mode]:
    """Ratings of a solution's leading steps as a label, with the mode that they imply."""
    error = first_error(ratings)
    mode = Mode.EVERY_STEP if error is not None and error < len(ratings) - 1 else Mode.PHASE_2
    if error is not None:
        finish = FinishReason.FOUND_ERROR
    else:
        # A solution whose last step is unrated has not been found free of errors.
        whole = len(ratings) == len(steps) and None not in ratings[-1:]
        finish = FinishReason.SOLUTION if whole else FinishReason.GIVE_UP
    rated = [
        LabelStep(completions=[Completion(text=text, rating=rating)], chosen_completion=0)
        for text, rating in zip(steps, ratings, strict=False)
    ]
    return Label(steps=end_path(rated, steps, finish), total_time=0, finish_reason=finish), mode


def end_path(rated: list[LabelStep], steps: Sequence[str], finish: FinishReason) -> list[LabelStep]:
    """End a whole solution's ratings as the published records do: on a step where nothing is chosen."""
    last = rated[-1].completions if rated else None
    if finish is FinishReason.FOUND_ERROR and last and last[0].rating is Rating.NEGATIVE:
        return [*rated[:-1], LabelStep(completions=last)]
    if finish in (FinishReason.GIVE_UP, FinishReason.BAD_PROBLEM) and len(rated) < len(steps):
        return [*rated, LabelStep(completions=[Completion(text=steps[len(rated)])])]
    return rated


def trajectory(problem: str, labels: Sequence[Label], mode: Mode, contexts: Sequence[str] = ()) -> Trajectory:
    """What a PRM may learn from labels that agree about one solution.

    The first label gives the path, and all of them give alternatives. Nothing past the first error is a
    target, unless every step was rated on purpose. Neither is a flagged step.
    """
    path = labels[0].path()
    error = first_error([step.taken.rating for step in path])
    if error is not None and mode is not Mode.EVERY_STEP:
        path = path[: error + 1]
    alternatives: dict[tuple[int, str], Rating] = {}
    for label in labels:
        for position, (ours, theirs) in enumerate(zip(path, label.path(), strict=False)):
            for other in theirs.others:
                if other.rating is not None and not other.flagged and other.text != ours.taken.text:
                    alternatives.setdefault((position, other.text), other.rating)
    return Trajectory(
        problem=problem,
        steps=tuple(step.taken.text for step in path),
        ratings=tuple(None if step.taken.flagged else step.taken.rating for step in path),
        alternatives=tuple(Alternative(*place, rating) for place, rating in alternatives.items()),
        contexts=tuple(contexts[: len(path)]),
    )
