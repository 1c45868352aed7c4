"""Cuts an answer out of the words around it."""

import re

from rewardmodel.text.answer_phrases import DIRECTION
from rewardmodel.text.expressions import evaluate
from rewardmodel.text.spans import FORMULAS, find_spans, mask_spans

_SENTENCE_END = re.compile(
    r"\n|。|，?因为|</\w+>|\[/\w+\]|<[|｜]|<(?:pad|unk|s)>"
    r"|(?<!\bsq)(?<!\bcu)(?<!\b[a-z]\.[a-z])(?<!\.)(?:(?<!\b[A-J])\.[*_]*(?=\s)|[.!](?=\s+[A-Z]|\s*\n))"
    r"|,? (?:because|since|which|as|i\.e\.|that is)(?!\w)|[,;] (?:so|not|where)\b"
    r"| [—–-] (?=(?:an? )?[A-Za-z]{3})"
    r"|(?<=[\d\0*]),? (?:giving|making|leaving|for (?:all|the|both)|and (?:we|that|this|it|I))\b"
    r"|(?<=[a-z]) and [a-z]{2,} (?=\D+$)"
)
_EMPHASIS = re.compile(
    r"(?<![A-Za-z\d)} ])\*\*|\*\*(?![A-Za-z\d({ -])|(?<= )\*\*(?! )|(?<! )\*\*(?= )"
    r"|__|`|(?<!\S)_(?=\w)|(?<=\w)_(?![\w{(\\])"
)
# Emoji, bullets, and the copulas that end a sentence in Japanese, Korean and Hindi.
_TRIM = re.compile(
    r"^(?:[\s*>•]|[✀-➿☀-⛿\U0001f300-\U0001faff\ufe0f]|- (?=[*A-Z]|\d+ [a-z]{3}))+"
    r"|(?<![\s*.])(?:[\s*.।✀-➿☀-⛿■□∎\U0001f300-\U0001faff\ufe0f]|です|である|になります|입니다|이다|है)++$"
)
_WORD = re.compile(r"(?<![\\\w{])(?!(?:sqrt|sin|cos|tan|log|ln|pi)\b)[^\W\d_]{2,}+(?![(_]|(?<=[a-z])\d)")
_ABOUT = re.compile(r"(?i)(?:about|approximately|exactly|equal to) ")
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\\?\$|[€£])?\d+(?:[.,/:]\d+)*(?:\\?%)?|(?<=[\u3040-\ud7af])-?\d+(?:[./]\d+)*%?"
)
# With these, the number in a sentence is not the answer itself.
_HEDGE = re.compile(
    r"(?i)\b(?:not|no|none|never|cannot|than|least|most|between|except|or|if|twice|half"
    r"|double|multiple|factor|divisible|(?:square|cube) of|root|power|negative|minus|over|under"
    r"|all but|any|every)\b|n't|不|[<>≤≥=^+]"
)
_ALTERNATIVE = r"(?:or|and|if|unless|plus|minus|maybe|perhaps|possibly)\b"


def first_sentence(text: str) -> str:
    """The sentence that the text starts with. A lead-in with a colon takes the next line too."""
    masked = mask_spans(text)
    for end in _SENTENCE_END.finditer(masked):
        if not masked[: end.start()].rstrip("* \r\n").endswith(":") or end[0] != "\n":
            return text[: end.start()]
    return text


def stated_value(sentence: str) -> str:
    """The answer that a sentence starts with, without decoration or a remark after it."""
    answer = _without_remark(_undecorated(sentence))
    spans = list(find_spans(answer))
    if len(spans) == 1 and spans[0].kind in FORMULAS:
        before, after = answer[: spans[0].start], answer[spans[0].end :]
        formula = spans[0].content.strip().removesuffix(".")
        if not re.search(r"\d|^\(?[A-J][).:]", before + after) and not _HEDGE.search(before + after):
            # The words after a number may be its unit.
            return formula + after if _NUMBER.fullmatch(formula) else formula
    return answer[about.end() :] if (about := _ABOUT.match(answer)) else answer


def value_in_prose(sentence: str) -> str | None:
    """The number that a sentence such as "Mira has 24 marbles left" is about, if that is beyond doubt."""
    text = _undecorated(sentence)
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) > 1:
        bold = [part for part in re.findall(r"\*\*([^*]+)\*\*", sentence) if _NUMBER.search(part)]
        if len(bold) == 1 and len(_NUMBER.findall(bold[0])) == 1 and not _HEDGE.search(bold[0]):
            return value_in_prose(bold[0]) if not re.search(r"(?i)\b(?:not|or)\b", text) else None
        # "The cost of 3 pens is 6 euros", but not "a is 3 and b is 6".
        verbs = list(re.finditer(r"\b(?:is|are|was|be):?\s+", text))
        if len(verbs) != 1 or verbs[0].end() != numbers[-1].start():
            return None
    if not numbers or _HEDGE.search(text) or "\\" in text.replace("\\$", ""):
        return None
    before, value = text[: numbers[-1].start()], _without_remark(text[numbers[-1].start() :])
    direction = DIRECTION.search(before)
    return f"{value} {direction[0]}" if direction else value


def count_words(answer: str) -> int:
    return len(_WORD.findall(re.sub(r"\\text\w*\{[^{}]*\}", "", mask_spans(answer))))


def starts_with_words(answer: str) -> bool:
    return bool(_WORD.match(re.sub(r"^[AaI] ", "", answer)))


def _undecorated(sentence: str) -> str:
    return _TRIM.sub("", _EMPHASIS.sub("", " ".join(sentence.split())))


def _without_remark(answer: str) -> str:
    """Cut what follows a value after a comma or in brackets, unless it may offer another value."""
    masked = mask_spans(answer)
    comma = re.search(rf"[,;] (?!{_ALTERNATIVE})(?=[a-z]{{2,}}\b\D*$)|，(?=[^\d\0a-zA-Z或]+$)", masked)
    if comma and re.search(r"[\d\0]|^\(?[A-J]\)?$", masked[: comma.start()]):
        return answer[: comma.start()]
    if bracket := re.search(r"(?<=[^-+*/=,\s]) \(([^()]*)\)$", masked):
        value, remark = answer[: bracket.start()], answer[bracket.start(1) : bracket.end(1)]
        number = evaluate(value.strip("$"))
        restated = re.sub(r"^or |\$", "", remark).replace(" x ", "*")
        if number is not None and number == evaluate(restated):
            return value
        # One word is a unit, a scale or a direction.
        is_prose = "=" in remark or (count_words(remark) and not remark.isalpha())
        if is_prose and not re.match(rf"{_ALTERNATIVE}|(?i:option|choice)", remark):
            return value
    return answer
