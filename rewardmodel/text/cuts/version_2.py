"""Version 2 of the splitter's rules: version 1, with lists, more languages and tags, and no empty steps."""

import re
from bisect import bisect_right
from functools import cached_property

from rewardmodel.text import thinking
from rewardmodel.text.cuts import markers, version_1
from rewardmodel.text.cuts.version_1 import join

# One character for one, so that positions hold.
_ASCII_FORMS = str.maketrans(
    "：﹕︰。．｡।，！？；（）【】［］０１２３４５６７８９\u3000\u00a0\u202f", ":::....,!?;()[][]0123456789   "
)
_SPECIAL_TOKEN = r"<[|｜][\w▁]{1,40}[|｜]>|</?s>|<(?:eos|bos|pad|end_of_turn)>|\[\|endofturn\|\]"
_LEADING_TOKENS = re.compile(rf"(?:\s*+(?:{_SPECIAL_TOKEN}))*+")
_TOKENS = re.compile(rf"(?:(?:{_SPECIAL_TOKEN})\s*+)++")
_ATTRIBUTE = r' [\w-]++=(?:"[^"\n]*+"|\w++)'
_TAG = rf"{_SPECIAL_TOKEN}|</?[A-Za-z][\w:-]++(?:{_ATTRIBUTE})*+ ?/?>|</?[pbi]>|\[/?[A-Z_]{{4,}}\]"
_RULE = r"[-*_=─━—](?: ?[-*_=─━—]){2,}+"
_ONLY_MARKUP = re.compile(rf"(?:{_TAG}|{_RULE}|\s)++")
_NOTHING_TO_RATE = re.compile(rf"(?:{_TAG}|[^\w\0∞∅]|_)++")
_OPENS = re.compile(rf"(?:<(?![/|｜])[^<>]*+>|<\|(?i:begin|start)\w*+\|>|\[[A-Z_]++\]|{_RULE}|[#*•(\[{{-])\Z")
_BARE_NUMBER = re.compile(r"\**+(?:\d{1,3}[)、]|\(\d{1,3}\)|1\.|[①-⑳])\**+")
_LABEL = re.compile(r"[^\n\0]{1,20}:\**+")
_CLAUSE = re.compile("其中|式中|ここで|ただし|где |donde |où |wobei ")


class Passage(version_1.Passage):
    version = 2
    headings = version_1.Headings(markers.STEP_NUMBER)

    def __init__(self, text: str) -> None:
        super().__init__(text)
        if not text.isascii():
            self.masked = self.masked.translate(_ASCII_FORMS)

    @staticmethod
    def split_thinking(completion: str) -> tuple[str, str]:
        thought, reply = thinking.split_thinking(completion)
        reply = reply[_after_leading_tokens(reply, 0) :]
        ending = [tokens.start() for tokens in _TOKENS.finditer(reply) if tokens.end() == len(reply)]
        reply = reply[: min(ending, default=len(reply))].strip()
        return thought, "" if _ONLY_MARKUP.fullmatch(reply) else reply

    @staticmethod
    def source_of_steps(completion: str, rate_thinking: bool) -> tuple[str, int]:
        start = 0 if rate_thinking else _after_leading_tokens(completion, thinking.reply_start(completion))
        return thinking.blank_tags(completion), start

    def natural_steps(self) -> list[slice]:
        if self.has_numbered_steps():
            # A list under "Step 2" is a part of that step.
            return [
                step
                for section in self.by_headings()
                for step in ([section] if self.holds_step(section) else self.cut_lists([section]))
            ]
        pieces = join(self.by_paragraphs(), self.continues)
        if len(pieces) < 2 or self.is_like_gsm8k():
            pieces = join(self.attach_scraps(self.cut(version_1.LINE_END)), self.continues)
        return self.cut_lists(self.cut_within_lines(pieces))

    def by_headings(self) -> list[slice]:
        return self.cut_within_lines(super().by_headings())

    def by_paragraphs(self) -> list[slice]:
        return self.attach_scraps(super().by_paragraphs())

    def by_lines(self) -> list[slice]:
        return self.attach_scraps(super().by_lines())

    def continues(self, last: slice, piece: slice) -> bool:
        if self.headings.before.match("\n" + self.masked[piece]):
            return self.follows_title(last, piece)
        before = self.masked[last]
        clause = before[-1] == "\0" and bool(_CLAUSE.match(self.masked, piece.start))
        # A formula's full stop may have stood on a line of its own.
        bare = slice(piece.start, piece.start + max(len(self.masked[piece].rstrip(" \n.,")), 1))
        return clause or before.endswith(":**") or super().continues(last, bare)

    def holds_step(self, piece: slice) -> bool:
        return bool(self.headings.step.search(self.masked[piece]))

    @cached_property
    def items(self) -> dict[int, markers.Item]:
        return {item.start: item for item in markers.list_items(self.masked)}

    @cached_property
    def item_starts(self) -> list[int]:
        return sorted(self.items)

    def cut_lists(self, pieces: list[slice]) -> list[slice]:
        """Give each item a piece of its own. The first keeps the lead-in or title of its list."""

        def introduces(last: slice, piece: slice) -> bool:
            item = self.items.get(piece.start)
            return item is not None and item.is_first and self.continues(last, piece)

        if not self.items:
            return pieces
        return self.attach_scraps(join(self.cut_at(pieces, self.item_starts), introduces))

    def cut_within_lines(self, pieces: list[slice]) -> list[slice]:
        """Cut before each "Step 2:" in the middle of a line. A bare "Solution:" stays with the first step."""
        steps = self.attach_scraps(self.cut_at(pieces, list(markers.steps_within_lines(self.masked))))
        if len(steps) > 1 and _LABEL.fullmatch(self.masked[steps[0]]) and not self.is_step(steps[0]):
            steps[:2] = [slice(steps[0].start, steps[1].stop)]
        return steps

    def cut_at(self, pieces: list[slice], places: list[int]) -> list[slice]:
        """Cut pieces further, at the sorted `places`."""
        parts: list[slice] = []
        for piece in pieces:
            inner = places[bisect_right(places, piece.start) : bisect_right(places, piece.stop - 1)]
            parts += map(self.trim, [piece.start, *inner], [*inner, piece.stop])
        return parts

    def attach_scraps(self, pieces: list[slice]) -> list[slice]:
        """Join each piece that has nothing to rate, such as a tag, to the piece that it opens or closes."""
        joined: list[slice] = []
        waiting = None
        for piece in pieces:
            text, item = self.masked[piece], self.items.get(piece.start)
            is_number = not self.masked[item.end : piece.stop].strip("* ") if item else False
            # At the very end, a number that goes on from no other is an answer.
            is_number |= piece is not pieces[-1] and bool(_BARE_NUMBER.fullmatch(text))
            start = piece.start if waiting is None else waiting
            if not is_number and not _NOTHING_TO_RATE.fullmatch(text):
                joined.append(slice(start, piece.stop))
                waiting = None
            elif joined and waiting is None and not is_number and not _OPENS.search(text[-100:]):
                joined[-1] = slice(joined[-1].start, piece.stop)
            else:
                waiting = start
        if waiting is not None:
            joined[-1:] = [slice(joined[-1].start if joined else waiting, pieces[-1].stop)]
        return joined


def _after_leading_tokens(text: str, position: int) -> int:
    tokens = _LEADING_TOKENS.match(text, position)
    return tokens.end() if tokens else position
