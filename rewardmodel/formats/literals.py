"""Lists and objects in a table's cell, as JSON, Python and NumPy write them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<dtype>,\s*dtype=[^)]*+)
      | (?P<opening>[\[{]|(?:np\.\w+|array)?\()
      | (?P<text>'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")
      | (?P<word>[-+\w][-+\w.]*+)
      | (?P<closing>[]})])
      | (?P<separator>[,:])
    )""",
    re.VERBOSE,
)
_WORDS = {"nan": "None", "np.True_": "True", "np.False_": "False"}
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def parsed(value: Any) -> Any:
    """The list or object that a text spells, or else the value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", "array(")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        with suppress(*_UNREADABLE), warnings.catch_warnings(action="error"):
            return ast.literal_eval(_as_python(value.strip()))
    return value


def _as_python(text: str) -> str:
    """Put in the commas that NumPy leaves out, without which Python would join neighbouring texts."""
    tokens, at, after_a_value = [], 0, False
    while at < len(text):
        if not (match := _TOKEN.match(text, at)):
            raise ValueError
        kind, at = match.lastgroup or "", match.end()
        token = match[kind]
        if kind == "text" and repr(ast.literal_eval(token))[1:-1] != token[1:-1]:
            # Python did not write this, so its backslashes may be LaTeX's.
            raise ValueError
        if after_a_value and kind in ("opening", "text", "word"):
            tokens.append(",")
        if kind != "dtype":
            tokens.append(token[-1] if kind == "opening" else _WORDS.get(token, token))
        after_a_value = kind in ("text", "word", "closing")
    return "".join(tokens)


def listed_texts(value: Any) -> Any:
    if isinstance(value := parsed(value), str):
        raise ValueError('Write a JSON list such as ["first", "second"], or use `completion`')
    return value


def listed_values(value: Any) -> Any:
    """Numbers or truth values, which may also be typed as `1, 0, -1`."""
    if not isinstance(value, str):
        return [value] if isinstance(value, int | float) else value
    if isinstance(values := parsed(value), list):
        return values
    text = value.replace("\N{MINUS SIGN}", "-").strip("[] ").rstrip(",;| ")
    cells = re.split(r"\s*[,;|]\s*|\s+", text) if text else []
    return [None if cell in ("", "null", "None") else cell for cell in cells]
