"""Version 1 of the splitter's rules. It is released, so its cuts must not change."""

import re
from collections.abc import Callable, Iterable

from rewardmodel.text.cuts.closing import gives_answer
from rewardmodel.text.spans import mask_spans

_STEP_NUMBER = r"(?:#{1,6}[ \t]*+)?(?:\*\*)?Step[ \t]*+\d++(?:[ \t]*+[:.)*–—-]|[ \t]*+$)"
_HASH_HEADING = r"#{1,6}[ \t]++(?!of )(?=[^\n]*?[^\W\d])"
BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n)++")
LINE_END = re.compile(r"\n")
_BOLD_TITLE = re.compile(r"(?:\d++\. )?\*\*[^*\n]++\*\*:?")
_MID_SENTENCE = re.compile(r"(?:where|which|and|we|is|for|with) ")
_LAST_LINE_ANSWER = re.compile(r"\n(?:A:|####)[^\n]*+\Z")


class Headings:
    """The patterns that follow from how a numbered step begins."""

    def __init__(self, step_number: str) -> None:
        self.step = re.compile(rf"^[ \t]*+{step_number}", re.MULTILINE)
        self.before = re.compile(rf"\n(?=[ \t]*+(?:{step_number}|{_HASH_HEADING}))", re.MULTILINE)
        self.title = re.compile(rf"{_HASH_HEADING}[^\n]*+|{step_number}\**+|[-*_=]{{3,}}+")


class Passage:
    """A text to cut. Pieces are slices of it, so joining two brings back what stood between them."""

    version = 1
    headings = Headings(_STEP_NUMBER)

    def __init__(self, text: str) -> None:
        self.text = text
        self.masked = mask_spans(text, self.version)

    @staticmethod
    def split_thinking(completion: str) -> tuple[str, str]:
        thinking, _, reply = completion.rpartition("</think>")
        if "<think>" in reply:
            reply, _, unclosed = reply.partition("<think>")
            thinking += "\n\n" + unclosed
        return re.sub(r"</?think>", "\n\n", thinking).strip(), reply.strip()

    @staticmethod
    def source_of_steps(completion: str, rate_thinking: bool) -> tuple[str, int]:
        """The text in which to look for the steps' words, and from where. The thinking may have the same."""
        return completion, 0 if rate_thinking else len(completion) - len(completion.rpartition("</think>")[2])

    def cut(self, gap: re.Pattern[str], within: slice | None = None) -> list[slice]:
        within = within or slice(0, len(self.text))
        gaps = gap.finditer(self.masked, within.start, within.stop)
        edges = [within.start, *(edge for match in gaps for edge in match.span()), within.stop]
        pieces = map(self.trim, edges[::2], edges[1::2])
        return [piece for piece in pieces if piece.start < piece.stop]

    def trim(self, start: int, stop: int) -> slice:
        piece = self.text[start:stop]
        return slice(stop - len(piece.lstrip()), start + len(piece.rstrip()))

    def by_paragraphs(self) -> list[slice]:
        return join(self.cut(BLANK_LINES), self.follows_title)

    def by_lines(self) -> list[slice]:
        return join(self.cut(LINE_END), self.follows_title)

    def by_separator(self, separator: str) -> list[slice]:
        return self.cut(re.compile(re.escape(separator)))

    def natural_steps(self) -> list[slice]:
        """Cuts where the writer did: at numbered steps, or else at paragraphs, or else at lines."""
        if self.has_numbered_steps():
            return self.by_headings()
        paragraphs = self.by_paragraphs()
        by_line = len(paragraphs) < 2 or self.is_like_gsm8k()
        return join(self.cut(LINE_END) if by_line else paragraphs, self.continues)

    def by_headings(self) -> list[slice]:
        """One piece for each heading, and one for a closing paragraph that gives the answer."""
        sections = self.cut(self.headings.before)
        if not sections:
            return []
        paragraphs = join(self.cut(BLANK_LINES, sections[-1]), self.continues)
        if len(paragraphs) > 1 and gives_answer(self.text[paragraphs[-1]]):
            sections[-1:] = slice(paragraphs[0].start, paragraphs[-2].stop), paragraphs[-1]
        # A heading can be a whole step ("## Step 2: So x = 4."), so only a bare title joins the next one.
        return join(sections, lambda last, piece: self.follows_title(last, piece) and not self.is_step(last))

    def has_numbered_steps(self) -> bool:
        return len(self.headings.step.findall(self.masked)) > 1

    def is_like_gsm8k(self) -> bool:
        return "<<" in self.text and bool(_LAST_LINE_ANSWER.search(self.masked))

    def is_step(self, piece: slice) -> bool:
        return bool(self.headings.step.match(self.masked[piece]))

    def follows_title(self, last: slice, piece: slice) -> bool:
        return bool(self.headings.title.fullmatch(self.masked[last].rpartition("\n")[2].lstrip()))

    def continues(self, last: slice, piece: slice) -> bool:
        """Whether `piece` completes `last`, which would have nothing to rate without it."""
        if self.headings.before.match("\n" + self.masked[piece]):
            return self.follows_title(last, piece)
        before = self.masked[last]
        shown_formula = not self.masked[piece].strip("\0.,") and before[-1] not in "\0.!?"
        table_row = before.endswith("|") and self.masked[piece.start] == "|"
        lead_in = before.endswith(":") or bool(_BOLD_TITLE.fullmatch(before))
        rest_of_sentence = before[-1] == "\0" and bool(_MID_SENTENCE.match(self.masked, piece.start))
        return lead_in or shown_formula or rest_of_sentence or table_row or self.follows_title(last, piece)


def join(pieces: Iterable[slice], belong_together: Callable[[slice, slice], bool]) -> list[slice]:
    joined: list[slice] = []
    last = None
    for piece in pieces:
        if last and belong_together(last, piece):
            joined[-1] = slice(joined[-1].start, piece.stop)
        else:
            joined.append(piece)
        last = piece
    return joined
