r"""Keeps lines apart. math-core drops a `\\` outside a table: `a=1 \\ 2b=4` would be `a=12b=4`."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from annotation.typesetting.text_mode import outside_text

_TOKEN = re.compile(
    r"""
      (?P<table> \\begin\{ [^{}]*+ \} | \\substack \s*+ \{ )
    | (?P<group> \{ | \\left (?![A-Za-z]) \s*+ (?: \\[A-Za-z]++ | \\?. ) )
    | (?P<end> \\end\{ [^{}]*+ \} | \} | \\right (?![A-Za-z]) )
    | \\[A-Za-z]++ | \\. | [^\\{}&]++ | .
    """,
    re.VERBOSE | re.DOTALL,
)
_RELATION = re.compile(r"[=<>≤≥≠≈]|\\(?:[lg]eq?|neq?|approx|equiv)(?![A-Za-z])")
_ENDS_IN_OPERAND = re.compile(r"(?<![\\A-Za-z])[A-Za-z]++\Z|[\d)]\Z")


@dataclass
class _Group:
    is_table: bool = False
    tokens: list[str] = field(default_factory=list)

    def latex(self) -> str:
        body = "".join(self.tokens)
        if self.is_table or "\\\\" not in self.tokens:
            return body
        table = "aligned" if "&" in self.tokens else "gathered"
        return rf"\begin{{{table}}}{body}\end{{{table}}}"


def keep_lines(latex: str) -> str:
    """Make a table of each group that has a line break of its own."""
    if "\n" in latex:
        latex = outside_text(latex, _break_at_newlines)
    if "\\\\" not in latex:
        return latex
    groups = [_Group()]
    for token in _TOKEN.finditer(latex):
        if token["end"] and len(groups) > 1:
            closed = groups.pop()
            groups[-1].tokens.append(closed.latex())
        groups[-1].tokens.append(token[0])
        if token["table"] or token["group"]:
            groups.append(_Group(is_table=bool(token["table"])))
    return "".join(group.latex() for group in groups)


def _break_at_newlines(latex: str) -> str:
    """To TeX a newline is nothing. Between two digits, or two equations, the writer meant a new line."""
    lines = [line for line in latex.split("\n") if line.strip()] or [""]
    parts = [lines[0]]
    for above, below in pairwise(lines):
        end, start = above.rstrip()[-40:], below.lstrip()[0]
        are_digits = end[-1].isdigit() and start.isdigit()
        are_operands = _ENDS_IN_OPERAND.search(end) and start.isalnum()
        are_equations = are_operands and _RELATION.search(above) and _RELATION.search(below)
        parts += [r" \\ " if are_digits or are_equations else " ", below]
    return "".join(parts)
