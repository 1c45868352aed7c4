"""Which studies there are, and how large."""

from enum import StrEnum
from typing import NamedTuple


class Name(StrEnum):
    BEST_OF_N = "best-of-n"
    SUPERVISION = "supervision"
    ACTIVE_LEARNING = "active-learning"
    TRANSFER = "transfer"


class Setting(StrEnum):
    """How often the generator of the practice problems errs."""

    FREQUENT_ERRORS = "frequent-errors"
    RARE_ERRORS = "rare-errors"


class Description(NamedTuple):
    title: str
    question: str
    paper: str


DESCRIPTIONS = {
    Name.BEST_OF_N: Description(
        "Best-of-N",
        "How do a PRM, an ORM and majority vote compare as N grows?",
        "PRM 78.2, ORM 72.4 and majority vote 69.6 at N = 1,860, with a gap that widens.",
    ),
    Name.SUPERVISION: Description(
        "Supervision",
        "On the same samples, do process labels teach more than outcome labels?",
        "Process labels win at every size, then a teacher's outcomes, then the answer check.",
    ),
    Name.ACTIVE_LEARNING: Description(
        "Active learning",
        "Does choosing what to label save labels, and does retraining the selector help?",
        "Convincing wrong answers were 2.6 times as label-efficient. Retraining did not help.",
    ),
    Name.TRANSFER: Description(
        "Transfer",
        "Do the models help on kinds of problem that they never trained on?",
        "PRM 72.9, ORM 63.8 and majority vote 61.3 at N = 100.",
    ),
}


class Scale(NamedTuple):
    seeds: int
    sizes: int
    """How many data sizes there are, each twice the one before."""
    rates: tuple[float, ...]
    """What each arm tries on validation problems, as multiples of the usual learning rate."""


QUICK = Scale(seeds=3, sizes=3, rates=(1.0, 3.0))
FULL = Scale(seeds=5, sizes=4, rates=(1 / 3, 1.0, 3.0))
