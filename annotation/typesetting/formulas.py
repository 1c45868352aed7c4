"""LaTeX to MathML, for the formulas that can be shown safely and faithfully."""

import re
import unicodedata
from html import unescape
from itertools import accumulate

from math_core import LatexError, LatexToMathML

from annotation.typesetting.respelling import MACROS, respell

_CONVERTER = LatexToMathML(macros=MACROS, allow_unreliable_rendering=True, fancy_error=False)

# math-core recurses without a limit, and a stack overflow would end the web process.
_MAX_LENGTH = 6000
_MAX_DEPTH = 40

# A definition can swallow its argument. And math-core 0.9 does not escape `x^\operatorname{<b>}`.
_UNSAFE_COMMAND = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|[egx]?def|let|DeclareMathOperator)(?![A-Za-z])"
    r"|\\operatorname(?!\*? *+\{(?:[\w .-]|\\,)*+\})"
)

# The converter's output is not trusted either: this is all that it may hold.
_ELEMENT = (
    "math|m(?:i|n|o|text|row|space|frac|sqrt|root|sub|sup|subsup|under|over|underover|table|tr|td"
    "|enclose|padded|phantom|style|multiscripts|prescripts)|b|i|em|code"
)
_STYLE = r"(?:text-align|justify-items|width|margin-left|(?:padding|border)-[a-z]++):[\w .%-]++;?"
_ATTRIBUTE = (
    r"(?:display(?:style)?|scriptlevel|mathvariant|notation|form|stretchy|symmetric|largeop|movablelimits"
    r'|accent(?:under)?|[lr]space|width|height|m(?:in|ax)size|linethickness)="[\w .-]*+"'
    rf'|class="menclose-[a-z]++"|style="(?:{_STYLE})*+"'
)
_ALLOWED = re.compile(rf"(?:[^<>&]++|&[A-Za-z]++;|</?(?:{_ELEMENT})(?: (?:{_ATTRIBUTE}))*+/?>)*+")

_TAG = re.compile(r"<[^>]*+>")
_ADJACENT_TAGS = re.compile(r"(?:<[^>]*+>)++")
_COLOUR = re.compile(r'(?<= style=")color:#\w++;')
_EMS = {"em": 1, "rem": 1, "ex": 0.5, "pt": 0.1, "px": 0.07, "mm": 0.3, "cm": 3, "in": 7}
_LENGTH = re.compile(rf"(-?\d++(?:\.\d++)?)({'|'.join(_EMS)})\b")
# Zeros, signs and single digits only pad a column or a box.
_PADDING = re.compile(
    r"<mphantom>(?:</?m(?:row|n|o)\b[^>]*+>|[.,=+−()\s]|(?<=<mn>)(?:0++|\d)(?=<))*+</mphantom>"
    # A strut has no width, and a few symbols at most.
    r'|<mpadded width="0"><mphantom>(?:(?:<(?!/?mphantom)[^>]*+>)*+[^<]){0,5}+'
    r"(?:<(?!/?mphantom)[^>]*+>)*+</mphantom>"
)
# What stands in a formula without being a part of what it says: commands, and their arguments for layout.
_LAYOUT = re.compile(
    r"\\begin\{(?:d?array|subarray)\}\s*+\{[^{}]*+\}|\\(?:begin|end|hspace|mspace|(?:text)?color)\s*+\{[^{}]*+\}"
    r"|\\(?:m?kern|[hm]skip)\s*+-?[\d.]++\s*+[a-z]{2}|\\genfrac(?:\{[^{}]*+\}){4}|\\operatorname\*"
    r"|\\[A-Za-z]++|\\."
)
_SYMBOL = re.compile(r"[^\W_]|[-+*/=<>!]")


def to_mathml(latex: str, display: bool) -> str | None:
    """Convert LaTeX to MathML. None if it is invalid or unsafe, or if rendering would hide a part of it."""
    if len(latex) > _MAX_LENGTH:
        return None
    latex = respell(latex)
    if _depth(latex) > _MAX_DEPTH or _UNSAFE_COMMAND.search(latex):
        return None
    try:
        mathml = _COLOUR.sub("", _CONVERTER.convert_with_local_state(latex, displaystyle=display))
    except LatexError:
        return None
    if not _ALLOWED.fullmatch(mathml) or "<mphantom" in _PADDING.sub("", mathml) or _displaces_text(mathml):
        return None
    if "\\" in latex and _loses_symbols(latex, mathml):
        return None
    # Chromium stretches a bar over only a part of 0.\overline{36}, and sets primes too high. CSS mends both.
    mathml = mathml.replace('<mo stretchy="true">\u0332</mo></mover>', '<mo class="overline">‾</mo></mover>')
    return re.sub(r"<mo\b(?=[^>]*+>[′″‴])", '<mo class="prime"', mathml)


def count_symbols(mathml: str) -> int:
    return len(unescape(_TAG.sub("", mathml)))


def _loses_symbols(latex: str, mathml: str) -> bool:
    """Whether the converter dropped a digit, a letter or an operator, as it may after a rare command."""
    written = unicodedata.normalize("NFKD", _LAYOUT.sub("", latex).replace("−", "-"))
    shown = unicodedata.normalize("NFKD", unescape(_TAG.sub("", mathml))).replace("−", "-").replace("∗", "*")
    return any(
        written.count(symbol) > shown.count(symbol) for symbol in _SYMBOL.findall("".join(set(written)))
    )


def _depth(latex: str) -> int:
    steps = ((mark == "{") - (mark == "}") for mark in re.findall(r"\\.|[{}]", latex))
    return max(accumulate(steps), default=0)


def _displaces_text(mathml: str) -> bool:
    """Whether a space could push symbols out of sight, or pull one over another."""
    for tags in _ADJACENT_TAGS.findall(mathml):
        if '="' in tags:
            ems = [float(size) * _EMS[unit] for size, unit in _LENGTH.findall(tags)]
            if max(ems, default=0) >= 10 or sum(em for em in ems if em < 0) < -0.7:
                return True
    return False
