"""The rules of rating: what a labeler is offered, and which answers make a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, StrictInt, model_validator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import FinishReason, Mode, Rating, first_error
from rewardmodel.core.validation import MAX_STEPS, Text, digest
from rewardmodel.labels.labels import Completion, HumanCompletion, Label, LabelStep, end_path
from rewardmodel.labels.tags import MAX_TAG_LENGTH, MAX_TAGS, Tagging, clean_tags

MAX_CANDIDATES = 5
MAX_TEXT = 10_000
MAX_TIME = 24 * 60 * 60 * 1000


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError("Input should be -1, 0 or 1")
    return value


GivenRating = Annotated[Rating, BeforeValidator(_whole_number)] | None
GivenTags = Annotated[list[Annotated[Text, Field(max_length=MAX_TAG_LENGTH)]], Field(max_length=2 * MAX_TAGS)]
GivenText = Annotated[Text, Field(max_length=MAX_TEXT)]


class StepAnswer(BaseModel, extra="forbid"):
    """What a labeler says at one position.

    `ratings`, `flags` and `notes` follow the order of the candidates. `note` is on the step that is taken.
    `tags` and `corrected_step` are on the solution's own step, if it is negative.
    """

    ratings: list[GivenRating] = Field(default=[], max_length=MAX_CANDIDATES)
    flags: list[StrictInt] = Field(default=[], max_length=MAX_CANDIDATES)
    chosen: StrictInt | None = None
    written: Text = Field(default="", max_length=MAX_TEXT)
    note: Text = Field(default="", max_length=MAX_TEXT)
    # These are left out when empty, so that the fingerprints of stored answers that have none still match.
    notes: list[GivenText] = Field(default=[], max_length=MAX_CANDIDATES, exclude_if=lambda notes: not notes)
    tags: GivenTags = Field(default=[], exclude_if=lambda tags: not tags)
    corrected_step: GivenText = Field(default="", exclude_if=lambda text: not text)

    def rating(self, candidate: int) -> Rating | None:
        return self.ratings[candidate] if candidate < len(self.ratings) else None

    def judged(self, candidate: int) -> bool:
        return self.rating(candidate) is not None or candidate in self.flags


class Submission(BaseModel):
    """A labeler's answer to a task.

    `ratings` is short for `steps` with one rating each. `tags` and `corrected_steps` line up with either.
    """

    ratings: list[GivenRating] | None = Field(default=None, max_length=MAX_STEPS, exclude=True)
    steps: list[StepAnswer] = Field(default=[], max_length=MAX_STEPS)
    tags: list[GivenTags | None] = Field(default=[], max_length=MAX_STEPS, exclude=True)
    corrected_steps: list[GivenText | None] = Field(default=[], max_length=MAX_STEPS, exclude=True)
    finish_reason: FinishReason | None = None
    comment: Text = Field(default="", max_length=MAX_TEXT)
    total_time: int | None = Field(default=None, ge=0, le=MAX_TIME)

    @classmethod
    def ignores(cls, key: str, value: Any) -> bool:
        """Whether a key means nothing here. A released client may send `tags` of another shape."""
        if kind := {"tags": list, "corrected_steps": str}.get(key):
            return not (isinstance(value, list) and all(v is None or isinstance(v, kind) for v in value))
        return key not in cls.model_fields

    @model_validator(mode="before")
    @classmethod
    def _without_ignored_keys(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if not cls.ignores(k, v)} if type(data) is dict else data

    @model_validator(mode="after")
    def _expand(self) -> Self:
        if self.ratings is not None:
            if self.steps:
                raise ValueError("Give `ratings` or `steps`, not both")
            self.steps = [StepAnswer(ratings=[rating]) for rating in self.ratings]
        if any(self.tags[len(self.steps) :]) or any(self.corrected_steps[len(self.steps) :]):
            raise ValueError("`tags` and `corrected_steps` have at most one entry for each rated step")
        for step, tags in zip(self.steps, self.tags, strict=False):
            step.tags = tags or step.tags
        for step, text in zip(self.steps, self.corrected_steps, strict=False):
            step.corrected_step = text or step.corrected_step
        return self

    def fingerprint(self) -> str:
        """Equal for a retry of the same answer, though the clock ran on in between."""
        return digest(self.model_dump(mode="json", exclude={"total_time"}))

    def notes(self, label: Label) -> dict[str, str]:
        """The notes by `note_key`, for the label that was made from this submission."""
        path, notes = label.path(), {}
        for position, (answer, step) in enumerate(zip(self.steps, label.steps, strict=False)):
            taken = path[position].taken if position < len(path) else None
            own, others = [answer.note], list[str]()
            for completion, note in zip(step.completions or (), answer.notes, strict=False):
                (own if completion is taken else others).append(note)
            for alternative, note in enumerate(["\n".join(own), *others]):
                if note.strip():
                    notes[note_key(position, alternative)] = note.strip()
        return notes

    def step_tags(self, known: Sequence[str]) -> list[list[str]]:
        return [clean_tags(step.tags, known) if step.tags else [] for step in self.steps]

    def step_corrections(self) -> list[str | None]:
        return [step.corrected_step.strip() or None for step in self.steps]


def note_key(position: int, alternative: int = 0) -> str:
    """Names a note on the step taken at a 0-based position, or on the nth of those passed over there."""
    return f"{position}.{alternative}" if alternative else str(position)


def noted_path(label: Label, notes: Mapping[str, str]) -> list[list[tuple[Completion, str]]]:
    """At each position, the step that was taken and then those passed over, each with its note."""
    return [
        [(each, notes.get(note_key(position, i), "")) for i, each in enumerate([step.taken, *step.others])]
        for position, step in enumerate(label.path())
    ]


@dataclass(frozen=True)
class Offer:
    """The solutions that a task shows. Outside phase 1, the first is rated and the rest give alternatives."""

    mode: Mode
    paths: Sequence[Sequence[str]]
    fresh: Sequence[Sequence[str]] = ()
    """Sampled while the labeler worked. They come last, and need no rating: they may have come too late."""
    tagging: Tagging = field(default_factory=Tagging)

    @property
    def all_paths(self) -> list[Sequence[str]]:
        return [*self.paths, *self.fresh]

    def candidates(self, prefix: Sequence[str], fresh: bool = True) -> list[str]:
        """The different ways in which the solutions go on from `prefix`."""
        depth = len(prefix)
        paths = self.all_paths if fresh else self.paths
        following = (p[depth] for p in paths if len(p) > depth and list(p[:depth]) == list(prefix))
        return list(dict.fromkeys(following))[:MAX_CANDIDATES]

    def label(self, submission: Submission) -> Label:
        """The submission as a label, or a refusal that says which rule it breaks."""
        stated = submission.finish_reason
        stopped = stated if stated in (FinishReason.GIVE_UP, FinishReason.BAD_PROBLEM) else None
        if stopped and not submission.comment.strip():
            raise Refusal("Give the reason for stopping in `comment`.")
        walk = self._choose_a_path if self.mode is Mode.PHASE_1 else self._rate_a_solution
        steps, finish = walk(submission.steps, stopped)
        if stated not in (None, finish):
            raise Refusal(f"These ratings end as `{finish}`, not `{stated}`.")
        self._check_errors(submission, finished=not stopped)
        return Label(steps=steps, total_time=submission.total_time or 0, finish_reason=finish)

    def _check_errors(self, submission: Submission, finished: bool) -> None:
        tags, corrections = submission.step_tags(self.tagging.tags), submission.step_corrections()
        if self.mode is Mode.PHASE_1:
            if any(tags) or any(corrections):
                raise Refusal("Phase 1 takes no tags or corrected steps. Give your own step as `written`.")
            return
        for position, answer in enumerate(submission.steps):
            negative = answer.rating(0) is Rating.NEGATIVE
            self.tagging.check(position, negative, tags[position], corrections[position] or "", finished)

    def _rate_a_solution(
        self, answers: list[StepAnswer], stopped: FinishReason | None
    ) -> tuple[list[LabelStep], FinishReason]:
        solution = self.paths[0]
        if len(answers) > len(solution):
            raise Refusal(f"There are {len(answers)} ratings for {len(solution)} steps.")
        error = first_error([answer.rating(0) for answer in answers])
        ends_at_error = error is not None and self.mode is Mode.PHASE_2
        if ends_at_error and error != len(answers) - 1:
            raise Refusal("Ratings go on after a -1. Stop at the first negative step.")
        if not (stopped or ends_at_error) and len(answers) < len(solution):
            raise Refusal(f"Only {len(answers)} of {len(solution)} steps are rated.")

        rated = []
        for position, answer in enumerate(answers):
            if not (stopped or answer.judged(0)):
                raise Refusal(f"Step {position + 1} is neither rated nor flagged.")
            if answer.written or answer.chosen:
                raise Refusal("Steps are chosen or written only in phase 1.")
            at_error = ends_at_error and position == error
            texts = self.candidates(solution[:position]) if at_error else [solution[position]]
            own, *others = _completions(position, texts, answer)
            # As published: null on the solution's own step, false on its alternatives.
            own.flagged = own.flagged or None
            # A note is tied to its alternative by its place, so those before it stay even if unrated.
            alternatives = [
                other for i, other in enumerate(others, 1) if answer.judged(i) or i < len(answer.notes)
            ]
            rated.append(LabelStep(completions=[own, *alternatives], chosen_completion=0))
        finish = stopped or (FinishReason.SOLUTION if error is None else FinishReason.FOUND_ERROR)
        return end_path(rated, solution, finish), finish

    def _choose_a_path(
        self, answers: list[StepAnswer], stopped: FinishReason | None
    ) -> tuple[list[LabelStep], FinishReason]:
        rated: list[LabelStep] = []
        prefix: list[str] = []
        written = False
        for position, answer in enumerate(answers):
            seen = max(
                1,
                len(self.candidates(prefix, fresh=False)),
                len(answer.ratings),
                len(answer.notes),
                *(i + 1 for i in answer.flags),
            )
            texts = [] if written else self.candidates(prefix)[:seen]
            step = LabelStep(completions=_completions(position, texts, answer))
            rated.append(step)
            last = position == len(answers) - 1
            if stopped and last and answer.chosen is None and not answer.written.strip():
                return rated, stopped
            if not all(answer.judged(i) for i in range(len(texts))):
                raise Refusal(f"Rate or flag every candidate for step {position + 1}.")
            best = max((r for r in answer.ratings if r in (Rating.POSITIVE, Rating.NEUTRAL)), default=None)
            if best is not None:
                chosen = answer.ratings.index(best) if answer.chosen is None else answer.chosen
                if answer.written or chosen < 0 or answer.rating(chosen) is not best:
                    raise Refusal(f"Step {position + 1} must go on from a {best.name.lower()} candidate.")
                step.chosen_completion = chosen
                prefix.append(texts[chosen])
            elif answer.chosen is not None:
                raise Refusal(f"The candidate chosen for step {position + 1} is not positive or neutral.")
            elif answer.written.strip():
                step.human_completion = HumanCompletion(text=answer.written.strip())
                written = True
            elif last and Rating.NEGATIVE in answer.ratings:
                return rated, FinishReason.FOUND_ERROR
            else:
                raise Refusal(f"Step {position + 1} has no good candidate. Write the step, or give up.")
        if not (stopped or written or any(list(path) == prefix for path in self.all_paths)):
            raise Refusal("The solution is not finished. Go on to its last step, or give up.")
        return rated, stopped or FinishReason.SOLUTION


def _completions(position: int, texts: Sequence[str], answer: StepAnswer) -> list[Completion]:
    given = max(len(answer.ratings), len(answer.notes))
    if given > len(texts) or not set(answer.flags) <= set(range(len(texts))):
        raise Refusal(f"Step {position + 1} has only {len(texts)} to rate.")
    return [
        Completion(text=text, rating=answer.rating(i), flagged=i in answer.flags)
        for i, text in enumerate(texts)
    ]
