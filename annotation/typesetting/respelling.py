"""Normalizes the LaTeX that people and models write into the subset that math-core reads."""

import re

MACROS = {
    "dotsb": r"\cdots",
    "dotsm": r"\cdots",
    "cr": r"\\",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "cancelto": r"\overset{#1}{\cancel{#2}}",
}
_UNESCAPED = r"(?<!\\)((?:\\\\)*+)"
_TEXT = re.compile(r"\\(text(?:bf|it)?)\{([^{}]*+)\}")
_FORMULA_IN_TEXT = re.compile(r"(?<!\\)\$([^$]++)\$|\\\(((?:[^\\]|\\[^()])++)\\\)")
_COLUMNS = re.compile(r"(\\begin\{array\})(?:\[[tcb]\])?\{((?:[^{}]|\{[^{}]*+\})*+)\}")
_SPACING_COLUMN = re.compile(r"@\{(?:\\[,;: ]|\\q?quad|\s)*+\}")
_SYNONYMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # A writer who puts % in a formula means per cent. As a comment it would hide the rest of the line.
        (_UNESCAPED + "%", r"\1\\%"),
        (r"\\(begin|end)\{tabular\}", r"\\\1{array}"),
        (r"\\begin\{eqnarray\*?\}", r"\\begin{darray}{rcl}"),
        (r"\\end\{eqnarray\*?\}", r"\\end{darray}"),
        # Equation numbers that the source does not show would only mislead.
        (r"\\(begin|end)\{(align|equation|gather|multline)\}", r"\\\1{\2*}"),
        (r"\\tag\*?\{([^{}]*+)\}", r"\\qquad\\text{(\1)}"),
        (r"\\mbox(?![A-Za-z])", r"\\text"),
        (r"\\cline\{\d++-\d++\}", r"\\hline"),
        (r"\\fbox(?![A-Za-z])", r"\\boxed"),
        (r"\\\\\[[\d.]++(?:pt|ex|em|mm|cm)\]", r"\\\\"),
        (r"\\renewcommand\{\\arraystretch\}\{[\d.]++\}|\\label\{[\w:-]{1,30}\}", ""),
        # A model's price: \boxed{$8.50}.
        (r"\A([^$]*+)(?<!\\)\$(?=\d[^$]*+\Z)", r"\1\\$"),
    ]
]


def respell(latex: str) -> str:
    if "\\" not in latex and "%" not in latex:
        return latex
    for pattern, replacement in _SYNONYMS:
        latex = pattern.sub(replacement, latex)
    latex = _COLUMNS.sub(lambda array: f"{array[1]}{{{_SPACING_COLUMN.sub('', array[2])}}}", latex)
    return _keep_lines(_TEXT.sub(_lift_formulas, latex))


def _keep_lines(latex: str) -> str:
    r"""Wrap bare line breaks in `gathered`, or math-core would render `a=1 \\ 2b=4` as `a=12b=4`."""
    if "\\\\" not in latex:
        return latex
    depth = 0
    for mark in re.findall(r"\\begin|\\end|\\.|[{}]", latex):
        depth += (mark in ("{", r"\begin")) - (mark in ("}", r"\end"))
        if mark == "\\\\" and depth == 0:
            return rf"\begin{{gathered}}{latex}\end{{gathered}}"
    return latex


def _lift_formulas(text: re.Match[str]) -> str:
    r"""Move formulas out of a `\text{}`, inside which math-core cannot render them."""
    lifted = _FORMULA_IN_TEXT.sub(lambda inner: f"}}{inner[1] or inner[2]}\\{text[1]}{{", text[2])
    return f"{{\\{text[1]}{{{lifted}}}}}" if lifted != text[2] else text[0]
