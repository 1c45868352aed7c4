"""How many of a judge's verdicts can be accepted, with the error of the whole set bounded (PAC labels).

Solutions are put in order of confidence, and people audit a uniform sample of them. Verdicts are accepted
from the top until the audit has shown more than k mistakes. If a budget of B wrong verdicts is overspent by
then, at most k of the first B + k + 1 mistakes were audited. Whatever the judges are like, the chance of that
is binomial, and k is the largest number that keeps it under 1 - confidence. An audit of a fixed size varies a
little less than that, which leaves a margin for one that is not quite uniform.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

# A stratum is under-audited if a uniform draw would give it so few labels with less than this chance.
UNEVEN = 0.001


class Judged(NamedTuple):
    """One judged solution. A list of them is in order of confidence, which no label may have influenced."""

    is_open: bool
    """No person has labelled it, so its verdict could be accepted."""
    wrong: bool | None = None
    """What the audit says of its verdict. None if it is not in the audit."""
    stratum: Hashable = None
    """The part of the set that it came with, such as its file and its split."""


class Decision(NamedTuple):
    accepted: list[int]
    """Indices into the list."""
    audited: int
    """The audit's labels that lie among the accepted verdicts, in the order of confidence."""
    wrong: int
    """How many of those show a wrong verdict."""
    unaudited: int
    """Open solutions that are passed over, since the audit all but misses their part of the set."""
    labels_needed: int
    """How many more uniform labels it takes before anything can be accepted."""


def by_confidence(confidence: float, steps: int, tie_breaker: str) -> tuple[float, int, str]:
    """A key that sorts the surest verdict first. Of equals, a shorter solution has fewer ways to be wrong."""
    return -confidence, steps, tie_breaker


def tolerated_mistakes(total: int, audited: int, budget: int, confidence: float) -> int:
    """The largest k, as the module describes it, or -1 if the audit is too small for any."""
    if not audited:
        return -1
    k = np.arange(audited + 1)
    risks = bdtr(k, budget + k + 1, audited / total)
    return int(np.argmax([*(risks > 1 - confidence), True])) - 1


def least_audit(total: int, budget: int, confidence: float) -> int:
    """The size of the smallest audit with which any verdict can be accepted."""
    return math.ceil(total * (1 - (1 - confidence) ** (1 / (budget + 1))))


def decide(judged: Sequence[Judged], max_error: float, confidence: float) -> Decision:
    """Accept verdicts so that, with this confidence, at most `max_error` of all of `judged` end up wrong."""
    budget = math.floor(max_error * len(judged) + 1e-9)
    strata, total, audit = _reach(judged, budget, confidence)
    allowed = tolerated_mistakes(total, audit, budget, confidence)
    if allowed < 0:
        return Decision([], 0, 0, 0, max(1, least_audit(total, budget, confidence) - audit))
    covered = [(index, one) for index, one in enumerate(judged) if one.stratum in strata]
    end, audited, wrong = _stop(covered, allowed)
    unaudited = sum(one.is_open and one.stratum not in strata for one in judged)
    return Decision([index for index, one in covered[:end] if one.is_open], audited, wrong, unaudited, 0)


def _stop(covered: Sequence[tuple[int, Judged]], allowed: int) -> tuple[int, int, int]:
    """Return how far to accept, with the audit's labels and mistakes up to there."""
    stop, audited, wrong = (0, 0, 0), 0, 0
    for position, (_, one) in enumerate(covered, start=1):
        audited, wrong = audited + (one.wrong is not None), wrong + bool(one.wrong)
        if wrong > allowed:
            break
        # The bound alone would let a useless judge spend the whole budget. Stopping sooner never breaks it.
        if 2 * wrong < audited:
            stop = (position, audited, wrong)
    return stop


def _reach(judged: Sequence[Judged], budget: int, confidence: float) -> tuple[set[Hashable], int, int]:
    """Return the strata that the audit speaks for, their size, and the size of audit to reckon with.

    Solutions may have come after the audit, or lie in a split that it did not draw on. Then the audit counts
    only as far as it covers its thinnest stratum, and a stratum that it hardly covers is left to people.
    """
    sizes = Counter(one.stratum for one in judged)
    audits = Counter(one.stratum for one in judged if one.wrong is not None)
    has_open = {one.stratum for one in judged if one.is_open}
    while True:
        total, audit = sum(sizes.values()), sum(audits[stratum] for stratum in sizes)
        chances = bdtr([audits[stratum] for stratum in sizes], list(sizes.values()), audit / total)
        thin = [s for s, chance in zip(sizes, chances, strict=True) if chance < UNEVEN and s in has_open]
        if not thin:
            return set(sizes), total, audit
        thinnest = min(thin, key=lambda stratum: audits[stratum] / sizes[stratum])
        audit = total * audits[thinnest] // sizes[thinnest]
        if tolerated_mistakes(total, audit, budget, confidence) >= 0 or not has_open & sizes.keys() - {
            thinnest
        }:
            return set(sizes), total, audit
        del sizes[thinnest]
