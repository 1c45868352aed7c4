"""Finds where a writer numbered the steps: "Step 2" in the major languages, and the items of a list.

The text comes with its formulas and code masked, and its full-width signs in their ASCII form.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_STEP = (
    "step|schritt|étape|etape|etapa|paso|passo|passaggio|pasul|stap|steg|trinn|trin|vaihe|krok|lépés|adım|adim"
    "|langkah|bước|hakbang|hatua|шаг|этап|крок|βήμα|שלב|(?:ال)?خطوة|مرحله|گام|चरण|ধাপ|ขั้น(?:ตอน)?(?:ที่)?"
    "|步骤|步驟|ステップ|手順|단계"
)
_ASCII_WORDS = [word for word in _STEP.split("|") if word.isascii()]
_NUMERAL = r"\d++|[一二三四五六七八九十]++"
_NUMBER = rf"{_NUMERAL}|(?<= )(?:(?-i:[IVX]++)|one|two|three|four|five|six|seven|eight|nine|ten|ال\w++(?=:))"
_ORDINAL = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth"
_NAME = (
    rf"(?i:(?:{_STEP})[ \t]*+#?(?:{_NUMBER})|第 ?(?:{_NUMERAL}) ?(?:步骤?|ステップ)|\d++ ?단계"
    rf"|\d++\. (?:schritt|adım|lépés)|(?:{_ORDINAL}) step(?=\**:))"
)
# Chinese and Korean also go on after a comma or a space.
_AFTER_NAME = r"(?:[ \t]*+[:.)\]*_–—-]|[ \t]*+$| (?=[A-ZА-Я])|、|(?<=[步骤一二三四五六七八九十계])[, ])"
STEP_NUMBER = (
    rf"(?:#{{1,6}}[ \t]*+)?(?:[☀-➿\U0001f300-\U0001faff]\ufe0f? ?)?[*_\[]{{0,3}}{_NAME}{_AFTER_NAME}"
)

_STEP_ANYWHERE = re.compile(
    rf"(?<![A-Za-z\d*_#\[])(?:#{{1,6}} )?[*_\[]{{0,3}}(?P<name>{_NAME})(?P<end>\**+ ?:|{_AFTER_NAME})",
    re.MULTILINE,
)
_ENDS_IN_HEADING = re.compile(rf"{_NAME}\**+:\**+\Z")
_REFERS = re.compile(r"(?i)(?:\b(?:in|from|of|to|see|at|by|for|with|using|repeat|the|per)|[(由在见据回到])\Z")
_ITEM = re.compile(
    r"^(?P<indent>[ \t]*+)(?:#{1,6} )?(?:\*\*)?"
    r"(?:(?P<number>\d{1,3})(?:\.(?!\d)|[)、])|[(\[](?P<bracketed>\d{1,3})[)\]]|(?P<circled>[①-⑳])"
    rf"|\(?(?P<roman>[ivx]{{1,4}})\)|\(?(?P<letter>[a-h])\)|[-*•] \**(?i:{_STEP}) ?(?P<step>\d{{1,3}})\b)",
    re.MULTILINE,
)
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_UNINDENTED_LINE = re.compile(r"\n[^\s\0]")


class Item(NamedTuple):
    """A list item's number, at `text[start:end]`."""

    start: int
    end: int
    is_first: bool


def steps_within_lines(text: str) -> Iterator[int]:
    """Where a "Step 2" begins a step in the middle of a line, as against referring to one.

    It needs two of three signs: a sentence ends before it, a colon follows it, and its name is new.
    """
    within, names = [], set()
    # Most texts have no such word, which is far quicker to see.
    lowered = text.lower()
    if text.isascii() and not any(word in lowered for word in _ASCII_WORDS):
        return
    matches = list(_STEP_ANYWHERE.finditer(text))
    for match in matches if len(matches) > 1 else ():
        before = text[max(match.start() - 40, 0) : match.start()].rpartition("\n")[2].rstrip()
        if re.fullmatch(r"[^\w\0]*+(?:\d++[.)])?", before):
            names.add(match["name"].lower())
        elif not _REFERS.search(before) and not _ENDS_IN_HEADING.search(before):
            within.append((match, before))
    for match, before in within:
        name = match["name"].lower()
        if (before.rstrip("*")[-1:] in ".!?;") + match["end"].endswith(":") + (name not in names) >= 2:
            names.add(name)
            yield match.start()


def list_items(text: str) -> list[Item]:
    """The items of numbered lists, without nested ones. A number counts if a neighbour goes on from it."""
    items: dict[int, Item] = {}
    latest: dict[str | None, re.Match[str]] = {}
    for match in _outer_items(text):
        previous = latest.get(match.lastgroup)
        # Markdown lets a writer number every item 1.
        if previous and (
            _value(match) == _value(previous) + 1 or match["number"] == previous["number"] == "1"
        ):
            items.setdefault(previous.start(), Item(previous.end("indent"), previous.end(), True))
            items[match.start()] = Item(match.end("indent"), match.end(), False)
        latest[match.lastgroup] = match
    return sorted(items.values())


def _outer_items(text: str) -> Iterator[re.Match[str]]:
    indent, position = None, 0
    for match in _ITEM.finditer(text):
        own = len(match["indent"].expandtabs(4))
        if indent is None or own < indent + 2 or _UNINDENTED_LINE.search(text, position, match.start()):
            indent = own
            yield match
        position = match.end()


def _value(item: re.Match[str]) -> int:
    if item["roman"]:
        return _ROMAN.index(item["roman"]) if item["roman"] in _ROMAN else -2
    if item["circled"]:
        return int(unicodedata.numeric(item["circled"]))
    return ord(item["letter"]) if item["letter"] else int(item["number"] or item["bracketed"] or item["step"])
