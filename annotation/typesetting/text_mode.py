r"""The parts of a formula that are in `\text{}`, where other rules hold."""

import re
from collections.abc import Callable, Iterator

from rewardmodel.text.spans import closing_braces

INNER_FORMULA = r"(?<!\\)\$(?P<dollars>(?:[^$\\]|\\.)++)\$(?!\d)|\\\((?P<brackets>(?:[^\\]|\\[^()])++)\\\)"
_TEXT_COMMAND = re.compile(r"\\(?:text(?:bf|it|rm|sf|tt)?|emph) *+\{")
_NOT_TEXT = re.compile(
    rf"{INNER_FORMULA}|(?P<maths>\\\\|\\(?:times|cdot|div|pi|textdegree|textdollar)(?![A-Za-z]))"
    r"|\\.|(?P<sign>[$&#])"
)


def outside_text(latex: str, change: Callable[[str], str]) -> str:
    """Apply `change` to each stretch of the formula that is in maths mode."""
    parts, position = [], 0
    for command, end in _text_groups(latex):
        parts += [change(latex[position : command.start()]), latex[command.start() : end + 1]]
        position = end + 1
    return "".join(parts) + change(latex[position:])


def lift_formulas(latex: str) -> str:
    r"""Move formulas and line breaks out of each `\text{}`, inside which math-core cannot render them."""
    parts, position = [], 0
    for command, end in _text_groups(latex):
        text = latex[command.end() : end]
        if (lifted := _lifted(text, command[0])) != text:
            parts += [latex[position : command.start()], f"{{{command[0]}{lifted}}}}}"]
            position = end + 1
    return "".join(parts) + latex[position:]


def _lifted(text: str, opener: str) -> str:
    def lift(part: re.Match[str]) -> str:
        if part["sign"]:
            return "\\" + part["sign"]
        maths = part["dollars"] or part["brackets"] or part["maths"]
        return f"}}{maths}{opener}" if maths else part[0]

    return _NOT_TEXT.sub(lift, text)


def _text_groups(latex: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each outermost text command, and the index of its closing brace."""
    commands = list(_TEXT_COMMAND.finditer(latex))
    braces, end = closing_braces(latex) if commands else {}, -1
    for command in commands:
        if command.start() > end and command.end() - 1 in braces:
            end = braces[command.end() - 1]
            yield command, end
