"""What a row of any format comes to."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from rewardmodel.core.records import Mode, Rating, Split, StepProbabilities, Trajectory
from rewardmodel.core.validation import digest
from rewardmodel.labels import labels
from rewardmodel.labels.labels import Label, Tally
from rewardmodel.text.conversations import Conversation, ModelInput


@dataclass
class Record:
    """A PRM800K record. `header` and `document` are its JSON as it came, so that it can leave unchanged."""

    header: str
    document: str
    labeler: str | None
    made_at: datetime | None
    mode: Mode
    generation: int | None
    quality_control: bool
    screening: bool
    fingerprint: str = ""
    tally: Tally | None = None
    suggested: bool = False
    more: dict[str, Any] = field(default_factory=dict)
    """What PRM800K has no place for: the fields of `native.AboutLabel`."""

    def label(self) -> Label:
        return Label.model_validate(json.loads(self.document))


class _PickledByFields:
    """Pickled as its fields' values, which an import reads back in half the time of a dictionary."""

    __slots__ = ()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), _getter(self.__slots__)(self)


@cache
def _getter(names: tuple[str, ...]) -> "attrgetter[Any]":
    return attrgetter(*names)


@dataclass(slots=True)
class Sample(_PickledByFields):
    """A solution: `steps` if it came split, else a `completion` that the project's splitter will split."""

    steps: list[str] | None = None
    completion: str = ""
    thinking: str = ""
    truncated: bool = False
    generator: str = ""
    external_id: str | int | None = None
    given_answer: str | None = None
    correct: bool | None = None
    step_scores: list[float] | None = None
    probabilities: list[StepProbabilities] | None = None
    score: float | None = None
    ratings: list[Rating | None] | None = None
    labeler: str = ""
    """Who gave the `ratings`."""
    suggested: bool = False
    """Whether they had a judge's verdict in sight."""
    tags: list[list[str]] | None = None
    """For each of the `ratings`, the kinds of its error."""
    corrected_steps: list[str | None] | None = None
    conversation: Conversation | None = None
    """The `steps` are then its agent's turns."""
    record: Record | None = None
    more: dict[str, Any] = field(default_factory=dict)
    """The fields of `native.AboutSolution`."""

    def model_input(self, problem: str) -> ModelInput:
        if self.conversation:
            return self.conversation.model_input(problem)
        return ModelInput(problem, self.steps or [])

    @property
    def steps_digest(self) -> str:
        return self.conversation.digest if self.conversation else digest(self.steps or [])


@dataclass(slots=True)
class Entry(_PickledByFields):
    problem: str
    answer: str | None = None
    reference_solution: str | None = None
    split: Split | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    retired: bool = False
    group: str | int | None = None
    """The task of which the samples are trials."""


class Judged(NamedTuple):
    """A solution with labels that agree about it. The first of them speaks for it."""

    entry: Entry
    sample: Sample
    records: list[Record]

    def trajectory(self) -> Trajectory:
        given = [record.label() for record in self.records]
        return labels.trajectory(self.entry.problem, given, self.records[0].mode)
