"""How far labels agree with a gold answer, with each other, and with a model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

from rewardmodel.core.records import Mode, Rating
from rewardmodel.core.validation import digest
from rewardmodel.labels.labels import Label

# The model gives a step less than a 5% chance of being on the side that the labeler put it.
STRONG_DISPUTE = 0.95


def agrees_with_gold(label: Label, steps: Sequence[str], acceptable: Collection[int]) -> bool | None:
    """Whether the label's first negative on `steps` is acceptable. An empty set means "no error".

    None when the label does not say: the labeler stopped, took another path before it mattered, or only
    flagged a step on which the answer turns.
    """
    if not label.finished:
        return None
    passed, abstained = 0, False
    for step, text in zip(label.path(), steps, strict=False):
        judged = next((c for c in (step.taken, *step.others) if c.text == text), None)
        if judged is None:
            break
        if judged.rating is Rating.NEGATIVE:
            return passed in acceptable
        abstained |= judged.only_flagged and (passed in acceptable or not acceptable)
        passed += 1
        if judged is not step.taken:
            break
    if abstained:
        return None
    if acceptable:
        return False if passed > max(acceptable) else None
    return True if passed == len(steps) else None


def krippendorff_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """Nominal alpha over the values given to each unit. None while no disagreement was possible."""
    totals: Counter[int] = Counter()
    observed = 0.0
    for values in units:
        if len(values) > 1:
            counts = Counter(values)
            totals.update(counts)
            observed += (len(values) ** 2 - sum(n * n for n in counts.values())) / (len(values) - 1)
    pairable = totals.total()
    expected = pairable**2 - sum(n * n for n in totals.values())
    return 1 - (pairable - 1) * observed / expected if expected else None


class Verdict(NamedTuple):
    """What labels of one solution are compared on. Positive against neutral is no conflict."""

    first_error: int | None
    errors_digest: str
    """Stands for the places of all of its errors. It is empty unless every step was to be rated."""

    @classmethod
    def of(cls, errors: Sequence[int], mode: Mode) -> Self:
        """From the places of a label's negative steps."""
        return cls(errors[0] if errors else None, digest(errors) if mode is Mode.EVERY_STEP else "")

    def conflicts_with(self, other: Self) -> bool:
        digests = {self.errors_digest, other.errors_digest} - {""}
        return self.first_error != other.first_error or len(digests) > 1


@dataclass(frozen=True)
class Agreement:
    pairs: int
    first_error: float | None
    """The share of pairs of labels that put the first error at the same step, or both find none."""
    alpha: float | None
    without_conflict: float | None
    """The share of pairs that agree on the first error and, having both rated every step, on the others."""


def _share(marks: Sequence[bool]) -> float | None:
    return sum(marks) / len(marks) if marks else None


def agreement(tasks: Iterable[Sequence[tuple[Label, Mode]]]) -> Agreement:
    """Agreement among the finished labels of each task."""
    pairs: list[tuple[Verdict, Verdict]] = []
    units: list[list[int]] = []
    for labels in tasks:
        finished = [(label, mode) for label, mode in labels if label.finished]
        verdicts = [Verdict.of(label.tally().errors, mode) for label, mode in finished if label.has_verdict]
        pairs += combinations(verdicts, 2)
        # A unit is one text after one prefix, so that phase-1 paths that part are not compared.
        given: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for label, _ in finished:
            prefix: tuple[str, ...] = ()
            for step in label.path():
                for completion in (step.taken, *step.others):
                    if completion.rating is not None:
                        given[(*prefix, completion.text)].append(completion.rating)
                prefix += (step.taken.text,)
        units += given.values()
    return Agreement(
        pairs=len(pairs),
        first_error=_share([a.first_error == b.first_error for a, b in pairs]),
        alpha=krippendorff_alpha(units),
        without_conflict=_share([not a.conflicts_with(b) for a, b in pairs]),
    )


def dispute(ratings: Sequence[Rating | None], step_scores: Sequence[float]) -> float:
    """A model's highest confidence that one of the ratings is on the wrong side of negative."""
    against = (
        score if rating is Rating.NEGATIVE else 1 - score
        for rating, score in zip(ratings, step_scores, strict=False)
        if rating is not None
    )
    return max(against, default=0.0)


@dataclass(frozen=True)
class MachineAgreement:
    compared: int
    decided: int
    same: float | None
    """Of the decided ones, the share with the same first error, or with none on both sides."""
    precision: float | None
    """Of the errors that it reports, the share at or after the person's first."""
    recall: float | None
    """Of the person's first errors, the share that it finds exactly."""


def machine_agreement(verdicts: Sequence[tuple[bool, int | None, int | None]]) -> MachineAgreement:
    """Each verdict is whether the machine decided, its first error, and the person's."""
    return MachineAgreement(
        compared=len(verdicts),
        decided=sum(decided for decided, _, _ in verdicts),
        same=_share([ours == theirs for decided, ours, theirs in verdicts if decided]),
        precision=_share(
            [theirs is not None and ours >= theirs for _, ours, theirs in verdicts if ours is not None]
        ),
        recall=_share([ours == theirs for _, ours, theirs in verdicts if theirs is not None]),
    )
