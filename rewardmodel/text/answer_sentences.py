"""Cuts an answer out of the words around it."""

import re

from rewardmodel.text.answer_phrases import DIRECTION
from rewardmodel.text.expressions import evaluate
from rewardmodel.text.spans import FORMULAS, find_spans, mask_spans

_SENTENCE_END = re.compile(
    r"\n|。|，?因为|<[/|｜]?[A-Za-z][\w:▁-]*[|｜]?>|\[(?:/\w+|EOS|END)\]"
    r"|(?<!\bsq)(?<!\bcu)(?<!\b[a-z]\.[a-z])(?<!\.)"
    r"(?:(?<!\b[A-J])\.[*_]*(?=\s)|[.!](?=\s*[A-Z][a-z]|\s+[A-Z]|\s*\n))"
    r"|,? (?:because|since|which|as|i\.e\.|e\.g\.|that is)(?!\w)|[,;] (?:so|not|where)\b"
    r"| [—–-] (?=(?:an? )?[A-Za-z]{3})|,? and (?:we|that|this|it|I|he|she|they)\b(?!\D*\d)"
)
_EMPHASIS = re.compile(
    r"(?<![A-Za-z\d)} ])\*\*|\*\*(?![A-Za-z\d({ -])|(?<= )\*\*(?! )|(?<! )\*\*(?= )"
    r"|__|`|(?<!\S)_(?=\w)|(?<=\w)_(?![\w{(\\])"
)
_EMOJI = "☀-➿■□∎\U0001f300-\U0001faff\ufe0f"
_TRIM = re.compile(
    rf"^(?:[\s*>•{_EMOJI}]|- (?=[*A-Z]|\d+ [a-z]{{3}}))+"
    # The last of these are the copulas that end a sentence in Japanese, Korean and Hindi.
    rf"|(?<![\s*.])(?:[\s*.।…={_EMOJI}]|:\)|QED|(?:\$|\\\()\\(?:checkmark|\w*square)(?:\$|\\\))"
    r"|です|である|になります|입니다|이다|है)++$"
)
_WORD = re.compile(r"(?<![\\\w{])(?!(?:sqrt|sin|cos|tan|log|ln|pi)\b)[^\W\d_]{2,}+(?![(_]|(?<=[a-z])\d)")
_ABOUT = re.compile(r"(?i)(?:about|approximately|exactly|equal to) ")
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\\?\$|[€£])?\d+(?:[.,/:]\d+)*(?:\\?%)?|(?<=[\u3040-\ud7af])-?\d+(?:[./]\d+)*%?"
)
_NEGATION = re.compile(r"(?i)\b(?:not|no|none|never|cannot|between|except|or|if)\b|n't|不|[<>≤≥=^+]")
# Right before or after a number, these say that it is not the answer itself.
_HEDGE_BEFORE = re.compile(
    r"(?i)\b(?:than|least|most|twice|half|double|negative|minus|over|under|but|divisible by|step|part"
    r"|case|(?:multiple|factor|square|cube|root|power|half|third)s? of)\W*$"
)
_HEDGE_AFTER = re.compile(r"(?i)\W*(?:(?:more|less|fewer) than|times \w+|to the)\b")
# What follows a value may offer another.
_ALTERNATIVE = re.compile(
    r"(?i)\b(?:or|but|if|unless|plus|minus|maybe|perhaps|possibly|rather|actually)\b|\band\b.*\d"
)
_REMARK = re.compile(
    r"[,;:] (?=[a-z]{2,} |[a-z]{3,}\W*$)| \[(?=[a-z]{3})|，(?=[^\d\0a-zA-Z或]+$)"
    r"| (?=(?:after|per|for|with|when|during)\b\D*\d|and [a-z]{2,} \D+$(?<!half)(?<!third))"
)


def first_sentence(text: str) -> str:
    """The sentence that the text starts with. A lead-in with a colon takes the next line too."""
    masked = mask_spans(text)
    for end in _SENTENCE_END.finditer(masked):
        if not masked[: end.start()].rstrip("* \r\n").endswith(":") or end[0] != "\n":
            return text[: end.start()]
    return text


def stated_value(sentence: str) -> str:
    """The answer that a sentence starts with, without decoration or a remark after it."""
    answer = _undecorated(sentence)
    # In prose, the first number is not yet the answer.
    if not starts_with_words(answer) or _ABOUT.match(answer):
        answer = _without_remark(answer)
    spans = list(find_spans(answer))
    if len(spans) == 1 and spans[0].kind in FORMULAS:
        before, after = answer[: spans[0].start], answer[spans[0].end :]
        formula = spans[0].content.strip().removesuffix(".")
        if not re.search(r"\d|^\(?[A-J][).:]", before + after) and not _is_hedged(before, after):
            # The words after a number may be its unit.
            return formula + after if _NUMBER.fullmatch(formula) else formula
    return answer[about.end() :] if (about := _ABOUT.match(answer)) else answer


def value_in_prose(sentence: str) -> str | None:
    """The number that a sentence such as "Mira has 24 marbles left" is about, if that is beyond doubt."""
    text = _undecorated(sentence)
    numbers = list(_NUMBER.finditer(text))
    if len(numbers) > 1:
        bold = [part for part in re.findall(r"\*\*([^*]+)\*\*", sentence) if _NUMBER.search(part)]
        if len(bold) == 1 and len(_NUMBER.findall(bold[0])) == 1:
            return value_in_prose(bold[0]) if not re.search(r"(?i)\b(?:not|or)\b", text) else None
        # "The cost of 3 pens is 6 euros", but not "a is 3 and b is 6".
        verbs = list(re.finditer(r"\b(?:is|are|was|be):?\s+", text))
        if len(verbs) != 1 or verbs[0].end() != numbers[-1].start():
            return None
    if not numbers or "\\" in re.sub(r"\\[$%]", "", text):
        return None
    if _is_hedged(text[: numbers[-1].start()], text[numbers[-1].end() :]):
        return None
    before, value = text[: numbers[-1].start()], _without_remark(text[numbers[-1].start() :])
    value = value.partition(" than ")[0]
    direction = DIRECTION.search(before)
    return f"{value} {direction[0]}" if direction else value


def count_words(answer: str) -> int:
    return len(_WORD.findall(re.sub(r"\\text\w*\{[^{}]*\}", "", mask_spans(answer))))


def starts_with_words(answer: str) -> bool:
    return bool(_WORD.match(re.sub(r"^[AaI] ", "", answer)))


def _undecorated(sentence: str) -> str:
    text = _TRIM.sub("", _EMPHASIS.sub("", " ".join(sentence.split())))
    # The marker may have stood inside brackets or a JSON object.
    text = text if re.search(r"[(\[{]", text) else text.rstrip(")]} ")
    return quoted[1] if (quoted := re.fullmatch(r'["“]([^"]+)["”],?', text)) else text


def _is_hedged(before: str, after: str) -> bool:
    return bool(
        _NEGATION.search(f"{before} {after}") or _HEDGE_BEFORE.search(before) or _HEDGE_AFTER.match(after)
    )


def _without_remark(answer: str) -> str:
    """Cut what follows a value after a comma or in brackets, unless it may offer another value."""
    masked = mask_spans(answer)
    value_end = re.search(r"[\d\0]|^\(?[A-J]\b", masked)
    remark = _REMARK.search(masked, value_end.end()) if value_end else None
    if (
        remark
        and not _ALTERNATIVE.search(masked, remark.start())
        and masked[: remark.start()].count("(") == masked[: remark.start()].count(")")
    ):
        answer, masked = answer[: remark.start()], masked[: remark.start()]
    if bracket := re.search(r"(?<=[^-+*/=,\s]) \(([^()]*)\)$", masked):
        value, aside = answer[: bracket.start()], answer[bracket.start(1) : bracket.end(1)]
        number = evaluate(value.strip("$"))
        if number is not None and number == evaluate(
            re.sub(r"^(?:or|i\.e\.,?) |\$", "", aside).replace(" x ", "*")
        ):
            return value
        # One word is a unit, a scale or a direction.
        is_prose = "=" in aside or (count_words(aside) and not aside.isalpha())
        if is_prose and not (_ALTERNATIVE.match(aside) or re.match(r"(?i)option|choice", aside)):
            return value
    return answer
