"""Splits a completion into its thinking and its steps."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

from rewardmodel.core.errors import Refusal
from rewardmodel.text.cuts import sections, version_1, version_2


class SplitBy(StrEnum):
    AUTO = "auto"
    HEADINGS = "headings"
    BLANK_LINES = "blank-lines"
    LINES = "lines"
    SEPARATOR = "separator"
    SECTIONS = "sections"


class SplitCompletion(NamedTuple):
    thinking: str
    steps: list[str]


_NUMBERING = re.compile(r"\A\W*+(?i:step )?\d++")
_RULES: dict[int, type[version_1.Passage]] = {1: version_1.Passage, 2: version_2.Passage}


@dataclass(frozen=True)
class Splitter:
    """Splits completions into steps. It never cuts inside a formula or a code block.

    Attributes:
        by: Where to cut. `auto` takes numbered steps, or else paragraphs, or else lines.
            `sections` cuts a long trace into 20 to 30 parts.
        separator: The text between two steps, when `by` is `separator`.
        min_length: A step with fewer characters is merged with its neighbour.
        rate_thinking: Whether the thinking, as in `<think>` tags, becomes steps too.
        version: Which release's rules to cut by. The newest, by default.
    """

    by: SplitBy = SplitBy.AUTO
    separator: str = ""
    min_length: int = 0
    rate_thinking: bool = False
    version: int = max(_RULES)

    def __post_init__(self) -> None:
        if self.by not in list(SplitBy):
            raise Refusal(f"Steps cannot be split by {self.by!r}. Choose one of: {', '.join(SplitBy)}.")
        if self.by == SplitBy.SEPARATOR and not self.separator:
            raise Refusal("To split steps by a separator, give the separator.")
        if "\0" in self.separator:
            raise Refusal("A separator cannot contain the NUL character.")
        if self.min_length < 0:
            raise Refusal("The minimum length of a step cannot be negative.")
        if self.version not in _RULES:
            raise Refusal(f"The splitter has versions 1 to {max(_RULES)}, and not {self.version!r}.")

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The splitter that was stored with a model. One without a version dates from version 1."""
        return cls(**{"version": 1, **record})

    def split(self, completion: str) -> SplitCompletion:
        thinking, reply = self._rules.split_thinking(_unix_lines(completion))
        texts = [thinking, reply] if self.rate_thinking else [reply]
        if self.by == SplitBy.SECTIONS:
            cuts = sections.sections([version_2.Passage(text) for text in texts])
        else:
            cuts = [self._cut(text) for text in texts]
        steps = [
            text[piece]
            for text, pieces in zip(texts, cuts, strict=True)
            for piece in _merge_short(pieces, self.min_length)
        ]
        return SplitCompletion("" if self.rate_thinking else thinking, steps)

    def ends(self, completion: str, steps: Sequence[str]) -> list[int]:
        """The character offset in `completion` at which each step ends. `steps` must come from `split`."""
        text, position = self._rules.source_of_steps(_unix_lines(completion), self.rate_thinking)
        dropped = [match.start() - i for i, match in enumerate(re.finditer("\r\n", completion))]
        ends = []
        for step in steps:
            # A step is found word by word, since `split` drops the tags and moves unclosed thinking.
            for word in step.split():
                found = text.find(word, position)
                position = (found if found >= 0 else text.index(word)) + len(word)
            ends.append(position + bisect_left(dropped, position))
        return ends

    @property
    def _rules(self) -> type[version_1.Passage]:
        # Version 1 had no sections, so it has no cut of them to keep.
        return _RULES[max(self.version, 2) if self.by == SplitBy.SECTIONS else self.version]

    def _cut(self, text: str) -> list[slice]:
        passage = self._rules(text)
        match self.by:
            case SplitBy.SEPARATOR:
                return passage.by_separator(_unix_lines(self.separator))
            case SplitBy.HEADINGS:
                return passage.by_headings()
            case SplitBy.BLANK_LINES:
                return passage.by_paragraphs()
            case SplitBy.LINES:
                return passage.by_lines()
        return passage.natural_steps()


def _merge_short(pieces: Iterable[slice], min_length: int) -> list[slice]:
    """Merge each piece under `min_length` with the next one, or with the one before if it is the last."""
    joined: list[slice] = []
    for piece in pieces:
        if joined and joined[-1].stop - joined[-1].start < min_length:
            piece = slice(joined.pop().start, piece.stop)
        joined.append(piece)
    if len(joined) > 1 and joined[-1].stop - joined[-1].start < min_length:
        joined[-2:] = [slice(joined[-2].start, joined[-1].stop)]
    return joined


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_loop(steps: Sequence[str]) -> bool:
    """Whether most steps repeat an earlier one, apart from their numbering."""
    return 2 * len({_NUMBERING.sub("", step) for step in steps}) < len(steps)
