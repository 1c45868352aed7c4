"""Whether a closing paragraph gives the answer, and so is a step of its own.

The grader has its own reading of answers, in `answers.py`. That one may improve without moving any cut.
"""

import re

from rewardmodel.text.spans import FORMULAS, closing_braces, find_spans, mask_spans

_MARKERS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"(?<!\S)####(?!#)(?! *+Step \d)[ \t]*+(?=[^\n#]++\s*+\Z|(?:[^\w\n#]|\d)++$)",
        r"^[ \t]*+A:(?=[^\n]*+\s*+\Z|(?:[^\w\n]|\d)++$(?!\s*+B:))",
        r"(?i)^[ \t]*+#{1,6} *+(?:final )?answer *+(?::|\r?$)",
        r"(?i)^[ \t*]*+(?:final )?answer\**+:(?:\*\*(?=\s))?",
    )
]
_PHRASE = re.compile(
    r"(?i)\b(?:the|my|our) (?:final |correct )?answer is\b(?! not\b)"
    r"(?: (?:indeed|therefore|thus|simply|just|about|approximately)\b)?(?:\**:(?:\*\*(?=\s))?)?"
)
_BOX = re.compile(r"\\(?:boxed|fbox)(?: *+\{| ++(?P<bare>[^\s${]++))")
_SENTENCE_END = re.compile(r"\n|[.!](?=\s+[A-Z]|\s*\n)|,? (?:because|since|which|as)\b")
# Bounds the work on a paragraph that repeats a marker without end.
_MAX_MARKERS = 20
_MAX_SENTENCE = 2000


def gives_answer(paragraph: str) -> bool:
    braces, lowered = closing_braces(paragraph), paragraph.lower()
    for box in list(_BOX.finditer(paragraph))[-_MAX_MARKERS:]:
        if box["bare"] or paragraph[box.end() : braces.get(box.end() - 1, 0)].strip():
            return True
    markers = _MARKERS if "answer" in lowered else _MARKERS[:2]
    return any(
        _starts_with_answer(paragraph[match.end() : match.end() + _MAX_SENTENCE].lstrip())
        for marker in ([*markers, _PHRASE] if "answer is" in lowered else markers)
        for match in list(marker.finditer(paragraph))[-_MAX_MARKERS:]
    )


def _starts_with_answer(text: str) -> bool:
    end = _SENTENCE_END.search(mask_spans(text, version=1))
    sentence = text[: end.start()] if end else text
    answer = sentence.strip().removesuffix(".").strip("* ").removesuffix(".")
    match list(find_spans(answer, version=1)):
        case [span] if span.kind in FORMULAS and span.content.strip() == ".":
            answer = answer[: span.start] + answer[span.end :]
            return bool(re.search(r"\d|illion|thousand", answer)) and not _BOX.search(sentence)
    return bool(answer) and not _BOX.search(sentence)
