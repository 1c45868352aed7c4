"""LaTeX to MathML, for the formulas that can be shown faithfully."""

import re
from itertools import accumulate

from math_core import LatexError, LatexToMathML

from annotation.typesetting.respelling import MACROS, respell

_CONVERTER = LatexToMathML(macros=MACROS, allow_unreliable_rendering=True, fancy_error=False)

# math-core recurses without a limit, and a stack overflow would end the web process.
_LONGEST = 6000
_DEEPEST = 40

# A definition can swallow its argument, and a label or a reference makes an id or a link.
_UNSAFE_COMMAND = re.compile(r"\\(?:(?:re)?newcommand|providecommand|[egx]?def|let|label|(?:eq)?ref)(?![A-Za-z])")
_TAG = re.compile(r"<[^>]*+>")
_COLOUR = re.compile(r"(?<=[\";])color:[^;\"]*+;?")
_LENGTH = re.compile(r"(-?[\d.]++)(em|ex|rem|pt|px|cm|mm|in)\b")
_PLAIN_PHANTOM = re.compile(r"<mphantom>(?:</?m(?:row|n|o)\b[^>]*+>|[0.,=+−()\s])*+</mphantom>")
_HIDING = re.compile(r"<(?:mphantom|a|merror)\b|<[^>]* (?:id|href|mathcolor|mathbackground|voffset)=")


def to_mathml(latex: str, display: bool) -> str | None:
    """None if the formula is not valid, or if typesetting would hide a part of it."""
    if len(latex) > _LONGEST or _depth(latex) > _DEEPEST or _UNSAFE_COMMAND.search(latex):
        return None
    try:
        mathml = _CONVERTER.convert_with_local_state(respell(latex), displaystyle=display)
    except LatexError:
        return None
    if _HIDING.search(_PLAIN_PHANTOM.sub("", mathml)) or _displaces_text(mathml):
        return None
    return _TAG.sub(lambda tag: _COLOUR.sub("", tag[0]), mathml) if "color:" in mathml else mathml


def count_symbols(mathml: str) -> int:
    return len(_TAG.sub("", mathml))


def _depth(latex: str) -> int:
    steps = (1 if brace == "{" else -1 for brace in re.findall(r"(?<!\\)[{}]", latex))
    return max(accumulate(steps), default=0)


def _displaces_text(mathml: str) -> bool:
    """Whether a space could push symbols out of sight, or pull one over another."""
    return any(
        not -0.35 < float(size) * (1 if unit.endswith("em") else 0.1) < 10
        for tag in _TAG.findall(mathml)
        for size, unit in _LENGTH.findall(tag)
    )
