"""Cuts a long trace into some 20 to 30 sections, where its line of thought turns.

Every place where a cut could go has a worth, from the words that follow it. Dynamic programming then finds
the cuts whose worth, less a penalty for sections of uneven length, is greatest.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from rewardmodel.text.cuts import version_1, version_2

FEWEST, MOST = 20, 30
# A text under this many characters is no long trace, and keeps the steps that its writer gave it.
LONG_TRACE = 5000
# Only the best place in each of this many stretches is weighed, which bounds the work.
_STRETCHES = 400

_TURN = re.compile(
    r"(?i)(?:(?:but|no|oh|ah|okay|ok|so|now|however),? )?(?:wait|hold on|alternatively|actually|hmm+|instead"
    r"|on second thought|another (?:way|approach|idea|method|thought)|(?:case|approach|method) \d+"
    r"|(?:let me|let['’]s|let us|i should|to) (?:just |also )?"
    r"(?:try|check|double|verify|confirm|re(?:check|consider|think|cap|visit)|go back|start|step back)"
    r"\w*)\b|#{1,6} |\*\*|等等|等一下|不对|或者|换[个一]|另一[种个]|让我|验证"
)
_NEW_TOPIC = re.compile(
    r"(?i)(?:now|next|first|second|third|finally|but|however|okay|alright|maybe|perhaps|suppose|consider"
    r"|let me|let['’]s|similarly)\b(?! term)|现在|接下来|首先|最后|但是"
)
_FOLLOWS_ON = re.compile(
    r"(?:So|Therefore|Thus|Hence|Then|Which|And|This|That|Simplify\w*)\b|所以|因此|[a-z\d\0=+(-]"
)
_SENTENCE_GAP = re.compile(r"(?<=[^\d\s][.!?])[ \t]++(?=[A-Z])|(?<=[.!?])(?=[\u3040-\u9fff])|(?<=[^:\n])\n")
_WITHIN_PARAGRAPH = -2.0


def sections(passages: Sequence[version_2.Passage]) -> list[list[slice]]:
    """The sections of each passage. A trace's thinking and its reply share the count by their lengths."""
    total = sum(len(passage.text) for passage in passages)
    if total < LONG_TRACE:
        steps = [passage.natural_steps() for passage in passages]
        if sum(map(len, steps)) <= MOST:
            return steps
    return [_cut(passage, len(passage.text) / total) if passage.text else [] for passage in passages]


def _cut(passage: version_2.Passage, share: float) -> list[slice]:
    length = len(passage.text)
    fewest = math.ceil(FEWEST * share)
    # One short of the most, since even the shortest reply is a section.
    most = max(fewest, math.floor((MOST - 1) * share))
    places = _places(passage)
    positions = np.array([0, *places, length])
    # gain[i, j] is what a section from place i to place j adds.
    sizes = (positions[None, :] - positions[:, None]) / (2 * length / (fewest + most))
    gain = np.where(sizes > 0, np.array([0, *places.values(), 0]) - _unevenness(sizes), -np.inf)
    best, starts = [gain[0]], []
    for _ in range(min(most, len(places) + 1) - 1):
        totals = best[-1][:, None] + gain
        starts.append(totals.argmax(axis=0))
        best.append(totals.max(axis=0))
    count = max(range(min(fewest, len(best)), len(best) + 1), key=lambda count: best[count - 1][-1])
    cuts = [len(positions) - 1]
    for start in reversed(starts[: count - 1]):
        cuts.append(start[cuts[-1]])
    return passage.attach_scraps(passage.cut_at([slice(0, length)], positions[cuts[:0:-1]].tolist()))


def _unevenness(sizes: np.ndarray) -> np.ndarray:
    """No penalty at the mean length, 1 at half or twice that, and ever more beyond."""
    sizes = np.maximum(sizes, 1e-9)
    return 2 * (sizes + 1 / sizes - 2) + np.maximum(sizes - 2, 0) ** 2


def _places(passage: version_2.Passage) -> dict[int, float]:
    """The positions at which a section could start, in order, and the worth of each."""
    best: dict[int, tuple[float, int]] = {}
    for paragraph in version_1.join(passage.by_paragraphs(), passage.continues):
        sentences = passage.attach_scraps(passage.cut(_SENTENCE_GAP, paragraph))
        for sentence in version_1.join(sentences, passage.continues):
            start = sentence.start
            worth = _worth(passage.masked, start) + (_WITHIN_PARAGRAPH if start > paragraph.start else 0)
            stretch = start * _STRETCHES // len(passage.text)
            if start and worth > best.get(stretch, (-math.inf, 0))[0]:
                best[stretch] = worth, start
    return {start: worth for worth, start in best.values()}


def _worth(text: str, position: int) -> float:
    if _TURN.match(text, position):
        return 1.0
    if _NEW_TOPIC.match(text, position):
        return 0.25
    return -1.5 if _FOLLOWS_ON.match(text, position) else -0.75
