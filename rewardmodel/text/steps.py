"""Splits a completion into its thinking and its steps."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.text.answers import final_answer
from rewardmodel.text.spans import mask_spans
from rewardmodel.text.thinking import split_thinking


class SplitBy(StrEnum):
    AUTO = "auto"
    HEADINGS = "headings"
    BLANK_LINES = "blank-lines"
    LINES = "lines"
    SEPARATOR = "separator"


class SplitCompletion(NamedTuple):
    thinking: str
    steps: list[str]


_STEP_NUMBER = r"(?:#{1,6}[ \t]*+)?(?:\*\*)?Step[ \t]*+\d++(?:[ \t]*+[:.)*–—-]|[ \t]*+$)"
_HASH_HEADING = r"#{1,6}[ \t]++(?!of )(?=[^\n]*?[^\W\d])"
_STEP_HEADING = re.compile(rf"^[ \t]*+{_STEP_NUMBER}", re.MULTILINE)
_BEFORE_HEADING = re.compile(rf"\n(?=[ \t]*+(?:{_STEP_NUMBER}|{_HASH_HEADING}))", re.MULTILINE)
_BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n)++")
_LINE_END = re.compile(r"\n")
_TITLE = re.compile(rf"{_HASH_HEADING}[^\n]*+|{_STEP_NUMBER}\**+|[-*_=]{{3,}}+")
_BOLD_TITLE = re.compile(r"(?:\d++\. )?\*\*[^*\n]++\*\*:?")
_MID_SENTENCE = re.compile(r"(?:where|which|and|we|is|for|with) ")
_LAST_LINE_ANSWER = re.compile(r"\n(?:A:|####)[^\n]*+\Z")


@dataclass(frozen=True)
class Splitter:
    """Splits completions into steps. It never cuts inside a formula or a code block.

    Attributes:
        by: Where to cut. `auto` takes numbered steps, or else paragraphs, or else lines.
        separator: The text between two steps, when `by` is `separator`.
        min_length: A step with fewer characters is merged with its neighbour.
        rate_thinking: Whether the text in `<think>` tags becomes steps too.
    """

    by: SplitBy = SplitBy.AUTO
    separator: str = ""
    min_length: int = 0
    rate_thinking: bool = False

    def __post_init__(self) -> None:
        if self.by not in list(SplitBy):
            raise Refusal(f"Steps cannot be split by {self.by!r}. Choose one of: {', '.join(SplitBy)}.")
        if self.by == SplitBy.SEPARATOR and not self.separator:
            raise Refusal("To split steps by a separator, give the separator.")
        if "\0" in self.separator:
            raise Refusal("A separator cannot contain the NUL character.")
        if self.min_length < 0:
            raise Refusal("The minimum length of a step cannot be negative.")

    def split(self, completion: str) -> SplitCompletion:
        thinking, reply = split_thinking(_unix_lines(completion))
        if self.rate_thinking:
            return SplitCompletion("", self._steps(thinking) + self._steps(reply))
        return SplitCompletion(thinking, self._steps(reply))

    def ends(self, completion: str, steps: Sequence[str]) -> list[int]:
        """The character offset in `completion` at which each step ends. `steps` must come from `split`."""
        text = _unix_lines(completion)
        # The thinking may hold the same words as a step.
        position = 0 if self.rate_thinking else len(text) - len(text.rpartition("</think>")[2])
        dropped = [match.start() - i for i, match in enumerate(re.finditer("\r\n", completion))]
        ends = []
        for step in steps:
            # A step is found word by word, since `split` drops the tags and moves unclosed thinking.
            for word in step.split():
                found = text.find(word, position)
                position = (found if found >= 0 else text.index(word)) + len(word)
            ends.append(position + bisect_left(dropped, position))
        return ends

    def _steps(self, text: str) -> list[str]:
        passage = _Passage(text)
        match self.by:
            case SplitBy.SEPARATOR:
                pieces = passage.cut(re.compile(re.escape(_unix_lines(self.separator))))
            case SplitBy.HEADINGS:
                pieces = passage.sections()
            case SplitBy.BLANK_LINES:
                pieces = _join(passage.cut(_BLANK_LINES), passage.follows_title)
            case SplitBy.LINES:
                pieces = _join(passage.cut(_LINE_END), passage.follows_title)
            case _:
                pieces = passage.natural_steps()
        return [text[piece] for piece in _merge_short(pieces, self.min_length)]


class _Passage:
    """A text to cut. Pieces are slices of it, so joining two brings back what stood between them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.masked = mask_spans(text)

    def cut(self, gap: re.Pattern[str], within: slice | None = None) -> list[slice]:
        within = within or slice(0, len(self.text))
        gaps = gap.finditer(self.masked, within.start, within.stop)
        edges = [within.start, *(edge for match in gaps for edge in match.span()), within.stop]
        pieces = map(self.trim, edges[::2], edges[1::2])
        return [piece for piece in pieces if piece.start < piece.stop]

    def trim(self, start: int, stop: int) -> slice:
        piece = self.text[start:stop]
        return slice(stop - len(piece.lstrip()), start + len(piece.rstrip()))

    def natural_steps(self) -> list[slice]:
        """Cuts where the writer did: at numbered steps, or else at paragraphs, or else at lines."""
        if len(_STEP_HEADING.findall(self.masked)) > 1:
            return self.sections()
        paragraphs = _join(self.cut(_BLANK_LINES), self.follows_title)
        by_line = len(paragraphs) < 2 or ("<<" in self.text and _LAST_LINE_ANSWER.search(self.masked))
        return _join(self.cut(_LINE_END) if by_line else paragraphs, self.continues)

    def sections(self) -> list[slice]:
        """One piece for each heading, and one for a closing paragraph that gives the answer."""
        sections = self.cut(_BEFORE_HEADING)
        if not sections:
            return []
        paragraphs = _join(self.cut(_BLANK_LINES, sections[-1]), self.continues)
        if len(paragraphs) > 1 and final_answer(self.text[paragraphs[-1]]):
            sections[-1:] = slice(paragraphs[0].start, paragraphs[-2].stop), paragraphs[-1]
        # A heading can be a whole step ("## Step 2: So x = 4."), so only a bare title joins the next one.
        return _join(sections, lambda last, piece: self.follows_title(last, piece) and not self.is_step(last))

    def is_step(self, piece: slice) -> bool:
        return bool(_STEP_HEADING.match(self.masked[piece]))

    def follows_title(self, last: slice, piece: slice) -> bool:
        return bool(_TITLE.fullmatch(self.masked[last].rpartition("\n")[2].lstrip()))

    def continues(self, last: slice, piece: slice) -> bool:
        """Whether `piece` completes `last`, which would have nothing to rate without it."""
        if _BEFORE_HEADING.match("\n" + self.masked[piece]):
            return self.follows_title(last, piece)
        before = self.masked[last]
        shown_formula = not self.masked[piece].strip("\0.,") and before[-1] not in "\0.!?"
        table_row = before.endswith("|") and self.masked[piece.start] == "|"
        lead_in = before.endswith(":") or bool(_BOLD_TITLE.fullmatch(before))
        rest_of_sentence = before[-1] == "\0" and bool(_MID_SENTENCE.match(self.masked, piece.start))
        return lead_in or shown_formula or rest_of_sentence or table_row or self.follows_title(last, piece)


def _join(pieces: Iterable[slice], belong_together: Callable[[slice, slice], bool]) -> list[slice]:
    joined: list[slice] = []
    last = None
    for piece in pieces:
        if last and belong_together(last, piece):
            joined[-1] = slice(joined[-1].start, piece.stop)
        else:
            joined.append(piece)
        last = piece
    return joined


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
