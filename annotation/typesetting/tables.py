"""Turns `tabular`, and the column layouts that math-core lacks, into a plain `array`."""

import re

from annotation.typesetting.text_mode import INNER_FORMULA
from rewardmodel.text.spans import closing_braces

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_COLUMNS = re.compile(rf"(\\begin\{{(?:array|tabular)\}})\s*+({_GROUP})")
_REPEATED_COLUMN = re.compile(rf"\*\s*+\{{?(\d\d?)\}}?\s*+({_GROUP}|[lcr])")
_SPACING_COLUMN = re.compile(r"[@>]\{(?:\\[,;:! ]|\\q?quad|\\displaystyle|\\centering|\s)*+\}")
_PARAGRAPH_COLUMN = re.compile(r"[pmb]\{[^{}]*+\}")
_MULTICOLUMN = re.compile(rf"\\multicolumn\s*+\{{(\d\d?)\}}\s*+{_GROUP}\s*+(?=\{{)")
_RULE = re.compile(r"(?:\\(?:cline\{\d++-\d++\}|(?:hline|toprule|midrule|bottomrule)(?![A-Za-z]))\s*+)++")
_MULTIROW = re.compile(r"\\multirow\{\d++\}\{[^{}]*+\}")
_CENTRED = re.compile(
    r"\\begin\{center\}\s*+(?=\\begin\{tabular\})(.*\\end\{tabular\})\s*+\\end\{center\}", re.DOTALL
)
# math-core draws rules in an array alone. A column sum in `align` has two columns.
_ALIGNED_WITH_RULES = re.compile(r"\\begin\{aligned\}((?:(?!\\begin).)*?)\\end\{aligned\}", re.DOTALL)
_RULE_AT_FOOT = re.compile(
    r"\\begin\{array\}(\{[^{}]*+\})(?:(?!\\begin|\\end).)*?\\hline ?(?=\\end)", re.DOTALL
)
_TABULAR = re.compile(rf"\\begin\{{tabular\}}({_GROUP})(.*?)\\end\{{tabular\}}", re.DOTALL)
_LETTER = r"[^\W\d_]"
_IN_A_CELL = re.compile(
    rf"""
      {INNER_FORMULA}
    | \s*+ (?: & | \\\\ | \\hline ) \s*+
    | \\ (?: text[a-z]*+ | emph | begin | end | hspace | color ) {_GROUP}
    | \\[A-Za-z]++ [ ]*+ | \\. | [\^_]\w
    | (?P<words> \s? {_LETTER} (?: {_LETTER} | [.,:;?'’] | -(?={_LETTER}) | \s(?!\s*+(?:&|\\\\)) )*+ )
    """,
    re.VERBOSE,
)


def respell_tables(latex: str) -> str:
    if "\\hline" in latex:
        latex = _ALIGNED_WITH_RULES.sub(r"\\begin{darray}{rl}\1\\end{darray}", latex)
    if "{array}" not in latex and "{tabular}" not in latex:
        return latex
    latex = _COLUMNS.sub(lambda table: table[1] + _plain_columns(table[2]), _CENTRED.sub(r"\1", latex))
    latex = _without_multicolumns(_RULE.sub(r"\\hline ", _MULTIROW.sub("", latex)))
    latex = _TABULAR.sub(lambda table: rf"\begin{{array}}{table[1]}{_cells(table[2])}\end{{array}}", latex)
    return _RULE_AT_FOOT.sub(_full_last_row, latex)


def _full_last_row(table: re.Match[str]) -> str:
    """A rule is drawn as the top of the row below it, so that row needs a cell in every column."""
    return table[0] + "&" * (len(re.findall("[lcr]", table[1])) - 1)


def _plain_columns(columns: str) -> str:
    columns = _REPEATED_COLUMN.sub(
        lambda repeat: repeat[2].removeprefix("{").removesuffix("}") * int(repeat[1]), columns
    )
    return _PARAGRAPH_COLUMN.sub("l", _SPACING_COLUMN.sub("", columns))


def _without_multicolumns(latex: str) -> str:
    """Put a wide cell in the first of its columns, and leave the others empty."""
    braces, characters = closing_braces(latex), list(latex)
    for cell in _MULTICOLUMN.finditer(latex):
        if cell.end() in braces:
            characters[cell.start() : cell.end()] = [""] * len(cell[0])
            characters[braces[cell.end()]] += "&" * (int(cell[1]) - 1)
    return "".join(characters)


def _cells(body: str) -> str:
    """A `tabular` holds text, with formulas between dollar signs. An `array` holds maths."""

    def respell(part: re.Match[str]) -> str:
        if part["words"]:
            return rf"\text{{{part['words']}}}"
        formula = part["dollars"] or part["brackets"]
        return f"{{{formula}}}" if formula else part[0]

    return _IN_A_CELL.sub(respell, body.strip())
