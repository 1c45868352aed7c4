"""Finds the final answer that a solution gives."""

import re
from collections.abc import Iterator

from rewardmodel.text.spans import FORMULAS, closing_braces, find_spans, mask_spans
from rewardmodel.text.thinking import split_thinking

# `####` also begins a Markdown heading. That has words in it, and text below it.
HASH_ANSWER = re.compile(
    r"(?<!\S)####(?!#)(?! *+Step \d)[ \t]*+(?=[^\n#]++\s*+\Z|(?:[^\w\n#]|\d)++$)", re.MULTILINE
)
# Each pattern comes with a substring that every match holds. Looking for that first is far quicker.
_MARKERS = (
    ("####", HASH_ANSWER),
    ("a:", re.compile(r"^[ \t]*+A:(?=[^\n]*+\s*+\Z|(?:[^\w\n]|\d)++$(?!\s*+B:))", re.MULTILINE)),
    ("answer", re.compile(r"^[ \t]*+#{1,6} *+(?:final )?answer *+(?::|\r?$)", re.MULTILINE | re.IGNORECASE)),
    ("answer", re.compile(r"^[ \t*]*+(?:final )?answer\**+:(?:\*\*(?=\s))?", re.MULTILINE | re.IGNORECASE)),
)
_PHRASE = re.compile(
    r"\b(?:the|my|our) (?:final |correct )?answer is\b(?! not\b)"
    r"(?: (?:indeed|therefore|thus|simply|just|about|approximately)\b)?(?:\**:(?:\*\*(?=\s))?)?",
    re.IGNORECASE,
)
_BOX = re.compile(r"\\(?:boxed|fbox)(?: *+\{| ++(?P<bare>[^\s${]++))")
_SENTENCE_END = re.compile(r"\n|[.!](?=\s+[A-Z]|\s*\n)|,? (?:because|since|which|as)\b")
_PROSE = re.compile(r"[a-z]{2,}+(?:$|,? [a-z])")
# Bounds the work on a completion that repeats a marker without end.
_MAX_MARKERS = 20
_MAX_ANSWER_LENGTH = 2000


def final_answer(text: str, marker: str = "") -> str | None:
    """The last answer that a completion marks outside its `<think>` text, verbatim, or None."""
    _, reply = split_thinking(text)
    if marker and (own := dict(_answers_after(re.compile(re.escape(marker)), reply))):
        return own[max(own)]
    answers, lowered = dict(_boxed(reply)), reply.lower()
    for needed, pattern in _MARKERS:
        if needed in lowered:
            answers.update(_answers_after(pattern, reply))
    phrased = dict(_answers_after(_PHRASE, reply)) if "answer is" in lowered else {}
    # "The answer is correct" only remarks on an answer that was marked already.
    answers |= {at: answer for at, answer in phrased.items() if not (answers and _PROSE.match(answer))}
    return answers[max(answers)] if answers else None


def _boxed(text: str) -> Iterator[tuple[int, str]]:
    boxes = list(_BOX.finditer(text))[-_MAX_MARKERS:]
    braces = closing_braces(text) if boxes else {}
    for box in boxes:
        answer = box["bare"] or text[box.end() : braces.get(box.end() - 1, 0)]
        if answer := answer.strip():
            yield box.start(), answer


def _answers_after(marker: re.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
    """The position of each match of `marker`, and the answer between it and the end of its sentence."""
    for match in list(marker.finditer(text))[-_MAX_MARKERS:]:
        rest = text[match.end() : match.end() + _MAX_ANSWER_LENGTH].lstrip()
        end = _SENTENCE_END.search(mask_spans(rest))
        sentence = rest[: end.start()] if end else rest
        # `_boxed` reads a box, and a box that is cut off or empty must not count as an answer here.
        if not _BOX.search(sentence) and (answer := _unwrap(sentence)):
            yield match.start(), answer


def _unwrap(sentence: str) -> str:
    """The answer in a sentence, without its full stop, its bold, or the words around a single formula."""
    answer = sentence.strip().removesuffix(".").strip("* ").removesuffix(".")
    spans = list(find_spans(answer))
    if len(spans) == 1 and spans[0].kind in FORMULAS:
        formula = spans[0]
        if not re.search(r"\d|illion|thousand", answer[: formula.start] + answer[formula.end :]):
            return formula.content.strip().removesuffix(".")
    return answer
