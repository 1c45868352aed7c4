"""Finds the final answer that a solution gives."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from rewardmodel.text.answer_phrases import Announcement, announcements
from rewardmodel.text.answer_sentences import (
    count_words,
    first_sentence,
    starts_with_words,
    stated_value,
    value_in_prose,
)
from rewardmodel.text.boxes import BOX, boxed_answer, with_choice
from rewardmodel.text.thinking import split_thinking

# `####` also begins a Markdown heading. That has words in it, and text below it.
HASH_ANSWER = re.compile(
    r"(?<!\S)####(?!#)(?! *+Step \d)[ \t]*+(?=[^\n#]++\s*+\Z|(?:[^\w\n#]|\d)++$)", re.MULTILINE
)
_A_ANSWER = re.compile(r"^[ \t]*+A:(?=[^\n]*+\s*+\Z|(?:[^\w\n]|\d)++$(?!\s*+B:))", re.MULTILINE)
_TAGS = re.compile(
    r"(?is)<((?:final[-_ ]?)?answer|final|solution)>((?:(?!<\1>).)*?)(?:</\1>|\Z)"
    r"|<\|begin_of_(box|solution)\|>([^<]*+)<\|end_of_\3\|>"
)
_END_OF_TEXT = re.compile(
    r"<[|｜](?:endoftext|im_end|eo[tm]_id|end_of_(?:text|turn)|end▁of▁sentence|eot|eos|return"
    r"|END_OF_TURN_TOKEN)[|｜]>|</s>|<eos>|<end_of_turn>|<\|im_start\|>(?=user)|<\|user\|>"
)
_NEW_QUESTION = re.compile(
    r"\n[ \t#*\[]*+"
    r"(?:(?:Human|[Uu]ser|USER)\**[:\n]|INST\]|Instruction:|You are an AI assistant"
    r"|(?:(?i:(?:new |next |another )?(?:question|problem|exercise))|Q|Example(?= \d)|问题|题目)"
    r"(?: ?\d++)?\**(?:[:：\]]|(?<=\d)\.|(?=\n))"
    # "Problem: that counts 6 twice" sets no new one. It takes a task, or a reply to it.
    r"(?=[\s*]*+(?:[^\n?？]{20,}+[?？]"
    r"|(?=[^\n]*\d)[^\n]*?(?:[?？]|\. [A-Z].*\.\n|\b(?:Find|Compute|Calculate|Solve)))"
    r"|[\s\S]{0,2000}?\n[ #*\[]*(?:A|Answer|Solution|答案?|解答?)\**[:：\]\n]))"
)
# "Option B is correct" and "42 is the answer", at the very end.
_ANSWER_FIRST = re.compile(
    r"(?:(?i:option|choice) |(?:^|\n|[.,] |[Ss]o ))[*($]*([A-J]|-?\d[\d./]*)[*)$]*"
    r" is (?:the (?:correct |right |final )?(?:answer|option|choice)|(?<=[A-J*)] is )correct)\W*\Z"
)
_LAST_NUMBER = re.compile(r"\s{0,9}(-?[0-9]{1,30})\Z")
_ENDINGS = ("answer", "option", "choice", "correct")
_LAST_WORD = re.compile(r"(?i)\\boxed|####|answer is|final answer")
_CLAUSE_START = re.compile(r"[.!?。]\s|\n")
_CONNECTIVES = re.compile(
    r"(?i)(?:</?\w+>|[\W\d_]|\b(?:so|thus|therefore|hence|finally|and|step|in conclusion|the|my|our)\b"
    r"|所以|因此|综上|故)*+"
)
_CORRECTION = re.compile(r"(?i)\b(?:rather|wait|actually|oops|sorry|correction|(?:a|my) mistake|no,)")
_SUPPOSITION = re.compile(
    r"(?i)\b(?:if|whether|unless|suppos\w+|assum\w+|might|may|could|to think|check|verify|common|wrongly"
    r"|mistakenly|tempting|many|some|say|without|otherwise)\b"
)
# Bound the work on a completion that repeats a marker without end.
_MAX_MARKERS = 20
_MAX_ANSWER_LENGTH = 2000


class _Force(IntEnum):
    """How firmly a text gives an answer. Only a conclusion overrides a box; a remark overrides nothing."""

    REMARK = 0
    STATEMENT = 1
    CONCLUSION = 2


class _Candidate(NamedTuple):
    start: int
    answer: str
    force: _Force


def final_answer(text: str, marker: str = "") -> str | None:
    """The answer that a completion ends on, outside its thinking, or None if it marks none.

    Args:
        marker: A project's own text that stands before the answer. Where it occurs, it comes first.
    """
    earlier = ""
    for turn in _END_OF_TEXT.split(text, _MAX_MARKERS):
        reply = "\n" + split_thinking(turn)[1]
        # With a line of its own for each question, the search need look only at the starts of lines.
        if "Question:" in reply or "Human:" in reply:
            reply = re.sub(r"(?<=[.$}]) ?(?=Question:|Human:)", "\n", reply)
        starts = [question.start() for question in islice(_NEW_QUESTION.finditer(reply), _MAX_MARKERS)]
        for start, end in zip([0, *starts], [*starts, len(reply)], strict=True):
            # A model that runs on has finished, even if it marked no answer. One that restates the
            # question has not begun.
            if start in starts and re.search(r"\d ?[-+*/×] ?\$?[\d.]+ ?=", earlier):
                return None
            earlier = reply[start:end]
            # A model may also ask itself questions on the way to its final answer.
            if start in starts and "final answer" in reply[end:].lower() and not _LAST_WORD.search(earlier):
                earlier = ""
            if answer := _after_marker(earlier, marker.strip()) or _answer(earlier):
                # With no other LaTeX, an escaped dollar sign would have the words set as a formula.
                return answer.replace("\\$", "$") if re.fullmatch(r"\\\$[\d,.]+ [a-z ]+", answer) else answer
    return None


def follows_a_marker(answer: str, text: str) -> bool:
    """Whether the text has this very answer after a box's opening, `####`, `A:` or the word "answer"."""
    marker = r"(?:\\boxed|\\fbox|####|\bA:|(?i:answer))[^\d\n]{0,200}?\s*+[$*\\(\[\s]{0,20}?"
    return bool(re.search(rf"{marker}{re.escape(answer)}(?!\.?\d)", text))


def _after_marker(text: str, marker: str) -> str | None:
    if not marker:
        return None
    # A marker that is a word is not found inside another.
    edges = [r"\b" if sign.isascii() and sign.isalnum() else "" for sign in (marker[0], marker[-1])]
    pattern = rf"(?i){re.escape(marker).join(edges)}[*_ ]*+[:：]?"
    for match in reversed(list(re.finditer(pattern, text))[-_MAX_MARKERS:]):
        sentence = first_sentence(_rest(text, match.end()))
        if BOX.search(sentence):
            return _answer(sentence)
        if answer := stated_value(sentence):
            return (starts_with_words(answer) and value_in_prose(sentence)) or answer
    return None


def _answer(text: str) -> str | None:
    box = boxed_answer(text)
    after = box.end if box else 0
    if ">" in text:
        for tag in reversed(list(_TAGS.finditer(text))):
            inside = (tag[2] or tag[4] or "").strip()
            if tag.end() > after and (answer := _inside_tags(inside)):
                return answer
    best = None
    if (
        not box
        and text[-20:].rstrip(".*! ").endswith(_ENDINGS)
        and (named := _ANSWER_FIRST.search(text[-200:]))
    ):
        best = _Candidate(0, named[1], _Force.REMARK)
    markers = _markers(text, after)
    # The usual ending: one marker and a bare number, which no other answer competes with.
    if len(markers) == 1 and not (box or best) and (number := _LAST_NUMBER.match(text, markers[0].end)):
        return number[1]
    for candidate in sorted(_candidates(text, after, markers)):
        if candidate.force >= (_Force.CONCLUSION if box else _Force.STATEMENT) or not (box or best):
            best = candidate
    if box and best:
        return with_choice(box.content, best.answer) or best.answer
    return box.content if box else best.answer if best else None


def _inside_tags(text: str) -> str | None:
    if (answer := _answer(text)) or BOX.search(text) or not text:
        return answer
    if ("\n" in text and count_words(text)) or len(text) > _MAX_ANSWER_LENGTH:
        return None  # A whole solution.
    answer = stated_value(text)
    return (starts_with_words(answer) and value_in_prose(text)) or answer


def _markers(text: str, position: int) -> list[Announcement]:
    found = list(announcements(text, position, _MAX_MARKERS))
    for needed, pattern in (("####", HASH_ANSWER), ("A:", _A_ANSWER)):
        matches = list(pattern.finditer(text, position))[-_MAX_MARKERS:] if needed in text else []
        found += [Announcement(*match.span(), is_label=True, is_final=True) for match in matches]
    return found


def _candidates(text: str, position: int, found: list[Announcement]) -> Iterator[_Candidate]:
    ends = [marker.end for marker in found]
    for marker in found:
        rest = _rest(text, marker.end)
        sentence = first_sentence(rest)
        # A box that is cut off or empty gives no answer. In "Answer: the answer is 5", the second does.
        reach = text.find(rest[:1], marker.end) + len(sentence)
        if BOX.search(sentence) or any(marker.end < end < reach for end in ends):
            continue
        if answer := _listed(rest) or stated_value(sentence):
            force = _force(text[position : marker.start], marker, answer, sentence)
            # With more numbers to come, a sentence after a label begins the working.
            is_last = not re.search(r"\d", rest[len(sentence) :])
            is_sentence = marker.is_label or sentence.startswith("that ")
            if marker.is_label and not is_last and not _opens_clause(text[position : marker.start]):
                continue
            if is_sentence and is_last and starts_with_words(answer) and (value := value_in_prose(sentence)):
                answer, force = value, _Force.STATEMENT
            yield _Candidate(marker.start, answer, force)


def _force(before: str, marker: Announcement, answer: str, sentence: str) -> _Force:
    clause = _CLAUSE_START.split(before[-200:])[-1]
    sentence = sentence.lstrip("*_` ")
    is_prose = starts_with_words(sentence) and (count_words(sentence) > 1 or answer.islower())
    if is_prose or _SUPPOSITION.search(clause) or re.search(r"\b(?:than|times|multiple|if)\b", answer):
        return _Force.REMARK
    if marker.is_label and not (marker.is_final or _opens_clause(before)):
        return _Force.REMARK
    concludes = _opens_clause(before) or _CORRECTION.search(before)
    is_rounded = re.match(r"about|approximately|roughly", sentence)
    return _Force.CONCLUSION if concludes and _is_value(answer) and not is_rounded else _Force.STATEMENT


def _is_value(answer: str) -> bool:
    """Whether the answer is a choice, or a number or formula with no more than its unit."""
    value = re.sub(r"(?<=\d) (?:[a-z]+s|[a-z]{1,3})$", "", answer)
    return not count_words(value) and bool(re.match(r"(?![<>]).*[\d\\]|\(?[A-J]\b(?!/)", value))


def _opens_clause(before: str) -> bool:
    return bool(_CONNECTIVES.fullmatch(_CLAUSE_START.split(before[-200:])[-1]))


def _listed(text: str) -> str | None:
    """The items of a bulleted list, as one answer."""
    bullets = re.match(r"(?:[ \t]*+[-*•] [^\n]++\n*+){2,}+", text)
    lines = bullets[0].split("\n") if bullets else []
    return ", ".join(stated_value(line.strip()[2:]) for line in lines if line.strip()) or None


def _rest(text: str, position: int) -> str:
    """The text from `position`, without HTML's bold, and without a rule under a heading."""
    rest = re.sub(r"</?(?:b|strong|em)>", "", text[position : position + _MAX_ANSWER_LENGTH])
    return re.sub(r"^\s*+[-=]{3,}+(?=\s)", "", rest).lstrip()
