"""Respells the LaTeX that people and models write as the LaTeX that math-core reads."""

import re

MACROS = {
    "dotsb": r"\cdots",
    "dotsm": r"\cdots",
}
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # A writer who puts % in a formula means per cent. As a comment it would hide the rest of the line.
        (r"(?<!\\)((?:\\\\)*+)%", r"\1\\%"),
        (r"\\(begin|end)\{tabular\}", r"\\\1{array}"),
        # Numbers that the source does not show would only mislead.
        (r"\\(begin|end)\{(?:eqnarray|align)\*?\}", r"\\\1{align*}"),
        (r"\\(begin|end)\{(equation|gather|multline)\}", r"\\\1{\2*}"),
        (r"\\mbox(?![A-Za-z])", r"\\text"),
    ]
]


def respell(latex: str) -> str:
    for pattern, replacement in _RESPELLINGS:
        latex = pattern.sub(replacement, latex)
    return latex
