r"""Finds the answer in a text's last `\boxed{}`, or in the run of boxes that it ends."""

import re
from typing import NamedTuple

from rewardmodel.text.expressions import evaluate
from rewardmodel.text.spans import closing_braces

BOX = re.compile(r"\\(?:boxed|fbox)(?: *+\{| ++(?P<bare>[^\s${]++))")
# Bounds the work on a completion that repeats a box without end.
_MAX_BOXES = 20
_LAYOUT = re.compile(r"\\(?:text\w*|q?quad|[()\[\],;! \\])|[$*{}&]|^\s*(?:-|\d\.) ", re.MULTILINE)
_NAME = r"\\?[A-Za-z]+(?:_ ?\w+)?"
# What may stand between two boxes that are parts of one answer: a unit, "and" or "or", and a name.
_AND = r"(?:\b(?:and|or|as well as|und|oder|et|ou|y|o|e|и|или)\b|[和或与と]|または)"
_JOINT = re.compile(
    rf"(?:(?:[^\W\d]+|%|\^\\circ)? ?(?:[,;，、]|[,，]? ?{_AND})(?: (?:maybe|perhaps|possibly|also|else))?)? ?"
    rf"(?:{_NAME} ?=|\(?[a-h]\)|(?:it )?(?:could|might|may) be"
    # "The minimum is 3 and the maximum is 8", but not "and the total is 8".
    r"|(?<=and )the (?!.*(?:answer|result|total|sum|product|final))(?:\w+ ){1,3}is)?"
)
_ROUNDED = re.compile(r",? ?(?:or |which is )?(?:approximately|about|\\approx|≈)")
_ASIDE = re.compile(r"(?im)^\W*(?:(?:note|remark|aside)\b[^\n]*\b(?:if|had|would)|a common)\b[^\n.]*\Z")


class Box(NamedTuple):
    start: int
    end: int
    content: str


def boxed_answer(text: str) -> Box | None:
    """Boxes that are joined by no more than "and" or "or" give one list, so that a hedge is not right."""
    boxes = _boxes(text) if "box" in text else []
    while len(boxes) > 1 and _is_aside(text[boxes[-2].end : boxes[-1].start][-200:]):
        boxes.pop()
    if not boxes:
        return None
    run = [boxes.pop()]
    if boxes and (sign := text[boxes[-1].end : run[0].start].strip(" ")) in ("/", ":", "+", "-"):
        return Box(boxes[-1].start, run[0].end, f"{boxes[-1].content} {sign} {run[0].content}")
    while (
        boxes
        and boxes[-1].end <= run[0].start
        and _JOINT.fullmatch(_bare(text[boxes[-1].end : run[0].start]))
    ):
        run.insert(0, boxes.pop())
    return Box(run[0].start, run[-1].end, _joined(text, run) if len(run) > 1 else run[0].content)


def with_choice(first: str, second: str) -> str | None:
    """`(B) 12`, if one is a choice's letter and the other is not."""
    letters = [re.fullmatch(r"\(?([A-J])\)?", _bare(text)) for text in (first, second)]
    if letters[0] and not letters[1]:
        return f"({letters[0][1]}) {second}"
    return f"({letters[1][1]}) {first}" if letters[1] and not letters[0] else None


def _is_aside(before: str) -> bool:
    """Whether a box after these words only rounds the last one, or answers another question."""
    return bool(_ASIDE.search(before) or _ROUNDED.fullmatch(_bare(before)))


def _boxes(text: str) -> list[Box]:
    openers = list(BOX.finditer(text))[-_MAX_BOXES:]
    offset = openers[0].start() if openers else len(text)
    braces, boxes = closing_braces(text[offset:]), []
    for opener in openers:
        if opener["bare"]:
            boxes.append(Box(*opener.span(), opener["bare"]))
        elif closer := braces.get(opener.end() - 1 - offset):
            boxes.append(
                Box(opener.start(), offset + closer + 1, text[opener.end() : offset + closer].strip())
            )
    return [box for box in boxes if box.content]


def _joined(text: str, run: list[Box]) -> str:
    # One value in two forms, such as 1/2 and 0.5, is said once.
    values = {box.content if (value := evaluate(box.content)) is None else value for box in run}
    named = [
        re.search(rf"(?<![\w+*/^-])({_NAME}) ?=$", _bare(text[max(0, b.start - 30) : b.start])) for b in run
    ]
    names = [name[1] for name in named if name]
    if len(set(names)) == len(run):
        return ", ".join(f"{name} = {box.content}" for name, box in zip(names, run, strict=True))
    if len(values) == 1:
        return run[-1].content
    choice = with_choice(run[0].content, run[1].content) if len(run) == 2 else None
    return choice or ", ".join(box.content for box in run)


def _bare(latex: str) -> str:
    return " ".join(_LAYOUT.sub(" ", latex).split())
