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
_UNSAFE_COMMAND = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|[egx]?def|let|label|(?:eq)?ref)(?![A-Za-z])"
)
_TAG = re.compile(r"<[^>]*+>")
_ADJACENT_TAGS = re.compile(r"(?:<[^>]*+>)++")
_COLOUR = re.compile(r"(?<=[\";])color:[^;\"]*+;?")
_EMS = {"em": 1, "rem": 1, "ex": 0.5, "pt": 0.1, "px": 0.07, "mm": 0.3, "cm": 3, "in": 7}
_LENGTH = re.compile(r"(-?\d++(?:\.\d++)?)(em|ex|rem|pt|px|cm|mm|in)\b")
# Zeros, signs and single digits only pad a column or a box.
_PLAIN_PHANTOM = re.compile(
    r"<mphantom>(?:</?m(?:row|n|o)\b[^>]*+>|[.,=+−()\s]|(?<=<mn>)(?:0++|\d)(?=<))*+</mphantom>"
)
_HIDING = re.compile(r"<(?:mphantom|a|merror)\b|<[^>]* (?:id|href|mathcolor|mathbackground|voffset)=")


def to_mathml(latex: str, display: bool) -> str | None:
    """None if the formula is not valid, or if typesetting would hide a part of it."""
    if len(latex) > _LONGEST:
        return None
    latex = respell(latex)
    if _depth(latex) > _DEEPEST or _UNSAFE_COMMAND.search(latex):
        return None
    try:
        mathml = _CONVERTER.convert_with_local_state(latex, displaystyle=display)
    except LatexError:
        return None
    if _HIDING.search(_PLAIN_PHANTOM.sub("", mathml)) or _displaces_text(mathml):
        return None
    # Chromium stretches a bar over only a part of 0.\overline{36}, and sets primes too high. CSS mends both.
    mathml = mathml.replace('<mo stretchy="true">\u0332</mo></mover>', '<mo class="overline">‾</mo></mover>')
    mathml = re.sub(r"<mo\b(?=[^>]*+>[′″‴])", '<mo class="prime"', mathml)
    return _TAG.sub(lambda tag: _COLOUR.sub("", tag[0]), mathml) if "color:" in mathml else mathml


def count_symbols(mathml: str) -> int:
    return len(_TAG.sub("", mathml))


def _depth(latex: str) -> int:
    steps = (1 if brace == "{" else -1 for brace in re.findall(r"(?<!\\)[{}]", latex))
    return max(accumulate(steps), default=0)


def _displaces_text(mathml: str) -> bool:
    """Whether a space could push symbols out of sight, or pull one over another."""
    for tags in _ADJACENT_TAGS.findall(mathml):
        ems = [float(size) * _EMS[unit] for size, unit in _LENGTH.findall(tags)]
        if max(ems, default=0) >= 10 or sum(em for em in ems if em < 0) < -0.7:
            return True
    return False
