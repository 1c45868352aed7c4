"""What a row of any format comes to."""

from dataclasses import dataclass, field
from typing import Any

from rewardmodel.labels import Label
from rewardmodel.records import Mode, Rating, Split, StepProbabilities


@dataclass
class Record:
    """A PRM800K record. `header` and `document` are its JSON as it came, so that it can leave unchanged."""

    header: str
    document: str
    labeler: str | None
    label: Label
    mode: Mode
    generation: int | None
    quality_control: bool
    screening: bool
    fingerprint: str


@dataclass
class Sample:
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
    record: Record | None = None


@dataclass
class Entry:
    problem: str
    answer: str | None = None
    reference_solution: str | None = None
    split: Split | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    line: int = 0
