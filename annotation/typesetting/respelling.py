"""Normalizes the LaTeX that people and models write into the subset that math-core reads."""

import re

from annotation.typesetting.lines import keep_lines
from annotation.typesetting.tables import respell_tables
from annotation.typesetting.text_mode import lift_formulas, outside_text

_OPERATORS = (
    *("lcm", "sgn", "cis", "arccot", "arcsec", "arccsc", "sech", "csch", "argmax", "argmin"),
    *("arcsinh", "arccosh", "arctanh", "tr", "Tr", "rank", "diag", "ord", "Var", "Cov"),
)
_LAYOUT = ("boldmath", "centering", "noindent", "strut", "allowbreak", "nobreak")
_SIZES = ("small", "normalsize", "large", "Large", "LARGE", "huge", "Huge")
MACROS = {
    **{name: rf"\operatorname{{{name}}}" for name in _OPERATORS},
    **dict.fromkeys(_LAYOUT + _SIZES, ""),
    **dict.fromkeys(("dotsb", "dotsm", "dotsi"), r"\cdots"),
    **dict.fromkeys(("dotsc", "dotso"), r"\ldots"),
    **dict.fromkeys(("smash", "ensuremath", "mathclap"), "{#1}"),
    **dict.fromkeys(("mathds", "mathbbm"), r"\mathbb{#1}"),
    **dict.fromkeys(("overarc", "wideparen"), r"\overparen{#1}"),
    **dict.fromkeys(("nicefrac", "sfrac"), r"\tfrac{#1}{#2}"),
    **dict.fromkeys(("hfill", "hfil"), r"\quad"),
    "hdots": r"\ldots",
    "centerdot": r"\cdot",
    "smallsetminus": r"\setminus",
    "mathnormal": "{#1}",
    "upmu": r"\mathrm{\mu}",
    "varlimsup": r"\overline{\lim}",
    "varliminf": r"\underline{\lim}",
    "abs": r"\left|#1\right|",
    "norm": r"\left\|#1\right\|",
    "displaylines": "{#1}",
    "pmb": r"\boldsymbol{#1}",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "cancelto": r"\overset{#1}{\cancel{#2}}",
    "textdegree": "°",
    "textdollar": r"\$",
    "euro": "€",
    "qed": r"\square",
    "Q": r"\mathbb{Q}",
    "C": r"\mathbb{C}",
}
_UNESCAPED = r"(?<!\\)((?:\\\\)*+)"
_ROW_SPACE = (
    r"\[ *+[-+]?(?:[\d.]++ *+(?:pt|ex|em|mm|cm|in|bp|px|pc|mu)"
    r"|[\d.]*+ *+\\(?:jot|baselineskip|[a-z]+skipamount)) *+\]"
)
_SYNONYMS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        # A writer who puts % in a formula means per cent. As a comment it would hide the rest of the line.
        (_UNESCAPED + "%", r"\1\\%"),
        (_UNESCAPED + r"\\(?:cr|newline|linebreak|tabularnewline|par)(?![A-Za-z])", r"\1\\\\"),
        # After a space, "[2 cm]" may as well begin the next row.
        (rf"\\\\(?:\*?|\s++(?=\[[^\]]{{1,9}}(?:pt|ex|em)\])){_ROW_SPACE}", r"\\\\"),
        (r"\\begin\{eqnarray\*?\}", r"\\begin{darray}{rcl}"),
        (r"\\end\{eqnarray\*?\}", r"\\end{darray}"),
        (r"(\\begin\{(?:aligned|alignedat|gathered|array|tabular)\}) *+\[[tcb]\]", r"\1"),
        (r"(\\begin\{align(?:ed)?at\*?\}) *+\{\d++\}", r"\1"),
        # math-core gives the outer environments numbers that the source does not show, and padding that
        # makes Chromium draw their columns over each other. So each becomes its inner counterpart.
        (r"\\(begin|end)\{(?:split|alignedat|(?:fl)?align(?:at)?\*?)\}", r"\\\1{aligned}"),
        (r"\\(begin|end)\{(?:equation|gather|multlined?|displaymath|subequations)\*?\}", r"\\\1{gathered}"),
        (r"\\(?:nonumber|notag)(?![A-Za-z])", ""),
        (r"\\(begin|end)\{(?:dcases|cases\*)\}", r"\\\1{cases}"),
        (r"\\begin\{d?rcases\}", r"\\left.\\begin{array}{ll}"),
        (r"\\end\{d?rcases\}", r"\\end{array}\\right\\}"),
        (r"(\\begin\{[pbBvV]?matrix)\*\}\[[lcr]\]", r"\1}"),
        (r"\\(begin|end)\{([pbBvV]?)(?:smallmatrix|matrix\*)\}", r"\\\1{\2matrix}"),
        (r"\\(?:short)?intertext\{([^{}]*+)\}", r"\\text{\1}\\\\"),
        (r"\\tag\*?\{([^{}]*+)\}", r"\\qquad\\text{(\1)}"),
        (r"\\(?:[mh]box|textnormal|textup|textmd|texts[cl])(?![A-Za-z])", r"\\text"),
        (r"\\(?:fbox|framebox)(?![A-Za-z])", r"\\boxed"),
        (r"\\textsuperscript\{([^{}]*+)\}", r"{}^{\\text{\1}}"),
        (r"\\textsubscript\{([^{}]*+)\}", r"{}_{\\text{\1}}"),
        (r"\\colorbox\{\w++\}", r"\\text"),
        (r"\\(?:left|up)root\{-?\d++\}", ""),
        (r"\\(left|[bB]igg?l?) *+<", r"\\\1\\langle "),
        (r"\\(right|[bB]igg?r?) *+>", r"\\\1\\rangle "),
        (r"\\buildrel(?![A-Za-z])(.{1,60}?)\\over *+(\\[A-Za-z]++|[^\\{])", r"\\overset{\1}{\2}"),
        (r"\\hspace\*", r"\\hspace"),
        (r"(?<=\})\s*+\\(?:no)?limits(?![A-Za-z])", ""),
        (r"\\root\s*+\{?(\w++)\}?\s*+\\of(?![A-Za-z])", r"\\sqrt[\1]"),
        (r"\\renewcommand\{\\arraystretch\}\{[\d.]++\}|\\label\{[\w:-]{1,30}\}", ""),
        (r"\\vspace\*?\{-?[\d.]++ ?[a-z]{2}\}", ""),
    ]
]
# Few formulas have any, and one search is far quicker than all of them.
_HAS_SYNONYM = re.compile("|".join(pattern.pattern for pattern, _ in _SYNONYMS))
# A model's prices: \boxed{$8.50}.
_PRICE = re.compile(r"(?<!\\)\$(?=\d)")
# TeX drops a space, so that 1 1/2 would become 11/2. In \frac 1 2 and x^2 3 it separates nothing.
_SPACE_BETWEEN_DIGITS = re.compile(
    r"(\\(?:[cdt]?frac|[dt]?binom|overset|underset|stackrel|cancelto)\s*+\d\s*+\d|[\^_]\s*+\d(?!\d))"
    r"|(?<=\d)[ \t]++(?=\.?\d)"
)
_ROOTS = {"√": r"\sqrt", "∛": r"\sqrt[3]", "∜": r"\sqrt[4]"}
_SIGNS = {
    "∠": r"\angle ",
    "∡": r"\measuredangle ",
    "∢": r"\sphericalangle ",
    "∅": r"\varnothing ",
    "∴": r"\therefore ",
    "∵": r"\because ",
    "⊤": r"\top ",
    "⊥": r"\perp ",
    # Without braces nothing says how far a root reaches, so it gets no bar.
    **{sign: rf"\text{{{sign}}}" for sign in _ROOTS},
}
_SIGN = re.compile(rf"(?P<root>[{''.join(_ROOTS)}])\s*+(?=\{{)|[{''.join(_SIGNS)}]")


def respell(latex: str) -> str:
    if "\\" in latex or "%" in latex:
        for pattern, replacement in _SYNONYMS if _HAS_SYNONYM.search(latex) else ():
            latex = pattern.sub(replacement, latex)
        latex = lift_formulas(respell_tables(latex))
    return keep_lines(outside_text(latex, _respell_maths))


def _respell_maths(latex: str) -> str:
    latex = _SPACE_BETWEEN_DIGITS.sub(lambda match: match[1] or r"\ ", _PRICE.sub(r"\\$", latex))
    return _SIGN.sub(lambda sign: _ROOTS[sign["root"]] if sign["root"] else _SIGNS[sign[0]], latex)
