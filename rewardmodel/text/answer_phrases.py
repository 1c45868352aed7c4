"""The words that announce a final answer, in the languages that models most often write."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

# Words whose opposite gives another answer with the same number.
DIRECTION = re.compile(
    r"(?i)\b(?:north|south|east|west|up|down|left\w|above|below|(?:counter|anti)?clockwis|increas|decreas"
    r"|profit|gain|los[st]?\b|more\b|less\b|fewer|higher|lower|faster|slower)[a-z]*"
)
_ENGLISH = (
    r"(?: (?:to|for|of|in) (?:the|this|your|our) \w+| here)?[*_]*"
    r" (?:is|are|(?:would|should|must|will) be|equals|(?:comes|works) (?:out )?to(?: be)?)\b"
)
# Each word for "answer", with what may stand between it and the answer in place of a colon.
_WORDS = {
    "answer": rf"s?(?:, then,)?{_ENGLISH}|(?= \$?-?\d[^a-z\n]*$)",
    "ans": r"\.(?= *[-\d$(])",
    "option": _ENGLISH,
    "choice": _ENGLISH,
    "result": _ENGLISH,
    "respuesta": r" (?:final |correcta )?es\b",
    "resposta": r" (?:final |correta )?é",
    "risposta": r" (?:finale |corretta )?è",
    "réponse": r" (?:finale |correcte )?est\b",
    "antwort": r" (?:ist|lautet)\b(?: also\b)?",
    "antwoord": r" is\b",
    "endergebnis": r" (?:ist|lautet)\b",
    "svar": r"(?:et)? (?:är|er)\b",
    "odpowiedź": r" to\b",
    "ответ": r" (?:[—–]|равен|это)",
    "відповідь": r" [—–]",
    "cevap": r"(?= \d)",
    "jawaban": r"(?:nya)?(?: akhir(?:nya)?)? adalah",
    "đáp án": r" (?:cuối cùng )?là",
    "đáp số": r" là",
    "उत्तर": r"(?= [\d$])| है",
    "الإجابة": r"(?: النهائية)? هي",
    "الجواب": r"(?: النهائي)? هو",
    "คำตอบ": r"คือ",
    "答案": r"[*_]*(?:应该?|就)?(?:是|为|為|选|等于)",
    "答え": r"[*_]*は、?",
    "正解": r"は、?",
    "答": r"(?!)",
    "故选": r"",
    "답": r"[*_]*은",
}
_ASCII_WORDS = [word for word in _WORDS if word.isascii()]
# These mean an answer only after an adjective that says so.
_GENERAL = ("option", "choice", "result")
_ADJECTIVE = re.compile(
    r"(?i)(?:final(?:_| \w+)?|\bcorrect|right|best|"
    r"endgültige|окончательный|最终|最終|最后|最终的|최종 ?정?|정) ?$"
)
_DETERMINER = re.compile(r"(?i)\b(?:the|my|our|la|die|a|het) (?:\w+ )??$")
_BEFORE_ANSWER = re.compile(r"(?i)(?:\b(?:the|my|our|so|thus|hence|therefore|required|desired) |(?<!\w ))$")
_ADVERB = r"(?:,? (?:indeed|therefore|thus|then|simply|just|actually|donc|entonces)\b,?)?"


class Announcement(NamedTuple):
    """`text[start:end]` is a label, such as "**Final answer:**", or a phrase, such as "the answer is"."""

    start: int
    end: int
    is_label: bool
    is_final: bool


def announcements(text: str, position: int, most: int) -> Iterator[Announcement]:
    """For each word, the last `most` places from `position` on where it announces an answer."""
    lowered = text[position:].lower()
    # Looking for the bare word first is far quicker than any pattern.
    for word in filter(lowered.__contains__, _ASCII_WORDS if lowered.isascii() else _WORDS):
        for match in list(_matches(word, text, position, lowered))[-most:]:
            line = text[max(0, match.start() - 60) : match.start()].rpartition("\n")[2]
            adjective = _ADJECTIVE.search(line)
            line = line[: adjective.start()] if adjective else line
            is_label = match["phrase"] is None
            if word in _GENERAL and not adjective:
                continue
            # A program has `ans = 0` and `table[ans]`.
            if match["code"] and not adjective and (match[0].islower() or re.search(r"\w\[$", line)):
                continue
            if match["heading"] is not None and re.search(r"[^\W\d_]", re.sub(r"(?i)step|\\\w+", "", line)):
                continue
            determiner = None if is_label else _DETERMINER.search(line)
            # "Each answer is" and "a wrong answer is" announce nothing.
            if word == "answer" and not (is_label or adjective or _BEFORE_ANSWER.search(line)):
                continue
            skipped = len(adjective[0] if adjective else "") + len(determiner[0] if determiner else "")
            yield Announcement(match.start() - skipped, match.end(), is_label, bool(adjective))


def _matches(word: str, text: str, position: int, lowered: str) -> Iterator[re.Match[str]]:
    pattern = _pattern(word)
    # A few letters are longer in lower case, and then a place in `lowered` is not that in the text.
    if len(lowered) != len(text) - position:
        yield from pattern.finditer(text, position)
        return
    at = lowered.find(word)
    while at >= 0:
        if match := pattern.match(text, position + at):
            yield match
        at = lowered.find(word, match.end() - position if match else at + 1)


@cache
def _pattern(word: str) -> re.Pattern[str]:
    # Scripts that are written without spaces have no word boundaries.
    boundary = rf"(?<![^\W_]{word})" if word[0] < "\u0e00" else ""
    return re.compile(
        rf"{word}{boundary}(?:(?P<phrase>{_WORDS[word]})(?! not\b){_ADVERB}[*_]*[:：]?"
        r"|s?(?: \(?(?:finale?|akhir)\)?)?[*_}\x22 ☀-➿\ufe0f]*+"
        r"(?:[:：→⇒】]|[-=]>|[-–—](?= )|(?P<code>[=\]])|(?P<heading>\r?$)))"
        r"(?:[*_]++(?=\s)|\}\$?)?",
        re.IGNORECASE | re.MULTILINE,
    )
