"""Finds the formulas, code and calculator notes in a text, in time linear in its length."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple


class Kind(Enum):
    INLINE_FORMULA = auto()
    DISPLAY_FORMULA = auto()
    INLINE_CODE = auto()
    CODE_BLOCK = auto()
    ASYMPTOTE = auto()
    CALCULATOR = auto()


FORMULAS = (Kind.INLINE_FORMULA, Kind.DISPLAY_FORMULA)


class Span(NamedTuple):
    """`text[start:end]` is the whole span, and `content` is what its delimiters hold."""

    kind: Kind
    start: int
    end: int
    content: str


_CALCULATOR = r"<<(?P<calculation>(?=[^<>=\n]*+=)[^<>\n]++)>>"
_OPENER = re.compile(
    rf"""
      ^[ \t]*+ (?P<fence> `{{3,}}+ (?=[^`\n]*+\n) | ~{{3,}}+ (?=\w*+\n) )
    | {_CALCULATOR}
    | \\begin\{{ (?P<environment> [A-Za-z]++\*? ) \}}
    | (?P<box> \\(?:boxed|fbox) [ ]? \{{ )
    | \[asy\] | `++ | \$\$? | \\[(\[]
    | \\[\\$`]  # an escape: matched so that it opens nothing
    """,
    re.VERBOSE | re.MULTILINE,
)
_UNESCAPED = r"(?<!\\)(?:\\\\)*+"
_NOT_A_BOXED_PRICE = r"(?!(?<=boxed\{\$)\d)"
_BLANK_LINE = r"\n[ \t\r]*+\n"

_AMOUNT = re.compile(r"[-(]?\.?\d|<<")
_LATEX = re.compile(r"\\[A-Za-z]|[\^_]")
_TEXT_COMMAND = re.compile(r"\\(?:text[a-z]*+|mbox|mathrm|operatorname|begin|end) *+\{[^{}]*+\}")
_WORD = re.compile(
    r"(?<![\\\w{])(?!(?:sin|cos|tan|log|mod|gcd|lcm|max|min)\b)"
    r"(?:[A-Za-z][a-z]{2,}+|a[nst]|i[fnst]|o[fnr]|[st]o|[bhw]e|by)(?![\w(])"
)
# Letters beside an operator are variables that are multiplied, as in `1 + abc`, unless a word follows them.
_PRODUCT = re.compile(
    r"(?<=[-+*=<>(])[ ]?[A-Za-z]{2,4}+(?= ?(?:[-+*/=<>),]|\Z))|(?<![\\A-Za-z])[A-Za-z]{2,4}+(?= ?[+*=<>])"
)


def find_spans(text: str, version: int = 2) -> Iterator[Span]:
    """The spans of a text in order. They never overlap, and an opener with no closer is plain text.

    Splitters of a released `version` rely on its result, so a change of rule needs a new version.
    """
    scanner = _Scanner(text, version)
    position = 0
    while opener := _OPENER.search(text, position):
        span = scanner.close(opener)
        if span:
            yield span
        position = span.end if span else opener.end()


def mask_spans(text: str, version: int = 2) -> str:
    """The text with each span's characters replaced by NUL, so that a search finds nothing inside one."""
    parts: list[str] = []
    position = 0
    for span in find_spans(text, version):
        parts += text[position : span.start], "\0" * (span.end - span.start)
        position = span.end
    return "".join(parts) + text[position:]


def closing_braces(text: str) -> dict[int, int]:
    """For each `{` that is closed, its index and that of its `}`."""
    pairs: dict[int, int] = {}
    opened: list[int] = []
    for brace in re.finditer(r"\\.|[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            pairs[opened.pop()] = brace.start()
    return pairs


class _Scanner:
    """Finds the delimiter that closes a span. Searches are cached, so any number of openers cost one pass."""

    def __init__(self, text: str, version: int) -> None:
        self.text, self.version = text, version
        self.found: dict[str, int] = {}

    def close(self, opener: re.Match[str]) -> Span | None:
        start, inside = opener.span()
        if opener["fence"]:
            return self.fenced_code(opener)
        if opener["calculation"]:
            return Span(Kind.CALCULATOR, start, inside, opener["calculation"])
        if opener["environment"]:
            return self.undelimited(Kind.DISPLAY_FORMULA, start, self.environment_ends.get(start))
        if opener["box"]:
            brace = self.braces.get(inside - 1)
            return self.undelimited(Kind.INLINE_FORMULA, start, None if brace is None else brace + 1)
        match opener[0]:
            case "$":
                return self.dollars(opener)
            case "$$":
                return self.double_dollars(opener)
            case "\\(":
                return self.delimited(Kind.INLINE_FORMULA, opener, "\\)", unless=_UNESCAPED + r"\\\(")
            case "\\[":
                return self.delimited(Kind.DISPLAY_FORMULA, opener, "\\]", unless=_UNESCAPED + r"\\\[")
            case "[asy]":
                return self.delimited(Kind.ASYMPTOTE, opener, "[/asy]", unless=r"\[asy\]")
            case "`" | "``" | "```":
                # Two apostrophes end a quotation in TeX, which two backticks begin.
                return self.delimited(Kind.INLINE_CODE, opener, opener[0], unless=r"\n|''(?=[\s.,])")
        return None

    def end_of_next(self, pattern: str, position: int) -> int:
        """Where the first match of `pattern` from `position` ends, or a place past the text if none does."""
        if self.found.get(pattern, -1) <= position:
            match = re.compile(pattern).search(self.text, position)
            self.found[pattern] = match.end() if match else len(self.text) + 1
        return self.found[pattern]

    def delimited(self, kind: Kind, opener: re.Match[str], closer: str, unless: str = r"\Z.") -> Span | None:
        """The span up to `closer`, provided that the pattern `unless` does not come first."""
        inside = opener.end()
        pattern = re.escape(closer)
        if kind in FORMULAS:
            pattern = _UNESCAPED + pattern + _NOT_A_BOXED_PRICE
        end = self.end_of_next(pattern, inside)
        if end > len(self.text) or self.end_of_next(unless, inside) < end:
            return None
        content = self.text[inside : end - len(closer)]
        return Span(kind, opener.start(), end, content) if content.strip() else None

    def undelimited(self, kind: Kind, start: int, end: int | None) -> Span | None:
        return None if end is None else Span(kind, start, end, self.text[start:end])

    def dollars(self, opener: re.Match[str]) -> Span | None:
        span = self.delimited(Kind.INLINE_FORMULA, opener, "$", unless=_BLANK_LINE)
        return span if span and _is_formula(self.text, span, self.version) else None

    def double_dollars(self, opener: re.Match[str]) -> Span | None:
        span = self.delimited(Kind.DISPLAY_FORMULA, opener, "$$")
        # One stray `$$` would otherwise turn every later paragraph into a formula, and every formula to text.
        if span and re.search(_BLANK_LINE, span.content) and _count_words(span.content) > 1:
            return None
        return span

    def fenced_code(self, opener: re.Match[str]) -> Span:
        """The code block that a fence opens. As in Markdown, one that is never closed runs to the end."""
        fence, start = opener["fence"], opener.start("fence")
        inside = self.text.index("\n", start) + 1
        closer = re.compile(rf"^[ \t]*+{fence[0]}{{{len(fence)},}}+(?=[ \t\r]*+$)", re.MULTILINE)
        match = closer.search(self.text, inside)
        stop, end = match.span() if match else (len(self.text), len(self.text))
        language = self.text[opener.end() : inside].strip()
        kind = Kind.ASYMPTOTE if language in ("asy", "asymptote") else Kind.CODE_BLOCK
        names_language = re.fullmatch(r"[\w+#-]{0,20}", language)
        return Span(kind, start, end, self.text[inside if names_language else opener.end() : stop])

    @cached_property
    def braces(self) -> dict[int, int]:
        return closing_braces(self.text)

    @cached_property
    def environment_ends(self) -> dict[int, int]:
        ends: dict[int, int] = {}
        opened: defaultdict[str, list[int]] = defaultdict(list)
        for mark in re.finditer(r"\\(begin|end)\{([A-Za-z]++\*?)\}", self.text):
            if mark[1] == "begin":
                opened[mark[2]].append(mark.start())
            elif opened[mark[2]]:
                ends[opened[mark[2]].pop()] = mark.end()
        return ends


def _count_words(latex: str) -> int:
    return len(_WORD.findall(_TEXT_COMMAND.sub(" ", latex)))


def _is_formula(text: str, span: Span, version: int) -> bool:
    """Whether two dollar signs hold a formula, or belong to prices.

    Pandoc's rule is the base: no space just inside either sign, and no digit after the second. It takes
    `$5+$x` and `5$+3$` for formulas and misses `$ x $`, so the text between the signs is weighed as well.
    """
    content = span.content.strip()
    if re.search(_CALCULATOR, content):
        return False
    if version > 1 and content.startswith("\\("):
        return False
    latex = bool(_LATEX.search(content))
    follows_number = text[span.start - 1 : span.start].isdigit()
    opens_price = follows_number or bool(_AMOUNT.match(content))
    closes_price = bool(re.match(r"\.?\d|<<", text[span.end : span.end + 2]))
    unfinished = content[-1] in "+-*/=(×÷"
    if content in ("\\$", "\\%"):
        return True
    is_balanced = span.content[0].isspace() == span.content[-1].isspace()
    words = _count_words(_PRODUCT.sub("x", content) if version > 1 and is_balanced else content)
    if content == span.content and not closes_price:
        return latex or not opens_price or not (follows_number or unfinished or words)
    if closes_price:
        return latex and not opens_price and content == span.content
    if words:
        return False
    return latex or not (follows_number or (opens_price and unfinished) or "\n" in content)
