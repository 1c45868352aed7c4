"""Finds the final answer that a solution gives."""

import re
from collections.abc import Iterator

from rewardmodel.text.spans import FORMULAS, closing_braces, find_spans, mask_spans

# `####` also begins a Markdown heading. That has words in it, and text below it.
HASH_ANSWER = re.compile(
    r"(?<!\S)####(?!#)(?! *+Step \d)[ \t]*+(?=[^\n#]++\s*+\Z|(?:[^\w\n#]|\d)++$)", re.MULTILINE
)
# Each with a text that it cannot match without, which is far quicker to look for.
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
_MOST_MARKERS = 20
_LONGEST_ANSWER = 2000


def split_thinking(completion: str) -> tuple[str, str]:
    """The thinking and the reply after it, without the tags. Thinking that is never closed has no reply."""
    thinking, _, reply = completion.rpartition("</think>")
    if "<think>" in reply:
        reply, _, unclosed = reply.partition("<think>")
        thinking += "\n\n" + unclosed
    return re.sub(r"</?think>", "\n\n", thinking).strip(), reply.strip()


def final_answer(text: str) -> str | None:
    """The last marked answer after the thinking, as it was written."""
    _, reply = split_thinking(text)
    answers, lowered = dict(_boxed(reply)), reply.lower()
    for needed, marker in _MARKERS:
        if needed in lowered:
            answers.update(_after(marker, reply))
    phrased = dict(_after(_PHRASE, reply)) if "answer is" in lowered else {}
    # "The answer is correct" only remarks on an answer that was marked already.
    answers |= {at: answer for at, answer in phrased.items() if not (answers and _PROSE.match(answer))}
    return answers[max(answers)] if answers else None


def _boxed(text: str) -> Iterator[tuple[int, str]]:
    boxes = list(_BOX.finditer(text))[-_MOST_MARKERS:]
    braces = closing_braces(text) if boxes else {}
    for box in boxes:
        answer = box["bare"] or text[box.end() : braces.get(box.end() - 1, 0)]
        if answer := answer.strip():
            yield box.start(), answer


def _after(marker: re.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
    """What follows each marker, up to the end of its sentence."""
    for match in list(marker.finditer(text))[-_MOST_MARKERS:]:
        rest = text[match.end() : match.end() + _LONGEST_ANSWER].lstrip()
        end = _SENTENCE_END.search(mask_spans(rest))
        sentence = rest[: end.start()] if end else rest
        # A box speaks for itself, and one that is cut off or empty is no answer.
        if not _BOX.search(sentence) and (answer := _unwrap(sentence)):
            yield match.start(), answer


def _unwrap(sentence: str) -> str:
    """Drops the full stop, the bold, and the delimiters and words around a single formula."""
    answer = sentence.strip().removesuffix(".").strip("* ").removesuffix(".")
    spans = list(find_spans(answer))
    if len(spans) == 1 and spans[0].kind in FORMULAS:
        formula = spans[0]
        if not re.search(r"\d|illion|thousand", answer[: formula.start] + answer[formula.end :]):
            return formula.content.strip().removesuffix(".")
    return answer
