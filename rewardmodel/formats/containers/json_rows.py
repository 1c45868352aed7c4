"""JSON Lines, a JSON array, or indented records one after another. None is read whole into memory."""

import json
import re
from collections.abc import Iterator

from rewardmodel.core.errors import BadRow
from rewardmodel.formats.containers.rows import MAX_NESTING, MAX_ROW, Row, too_long
from rewardmodel.formats.containers.text import Source, require_utf_8

BLOCK = 2**20
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff]++|```\w*+)*+")


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return f"the JSON is nested too deeply (the limit is {MAX_NESTING} levels), or has too long a number."
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if error.doc[error.pos : error.pos + 1] == "\n" and "control character" in cause:
        cause = "a closing quote is missing"
    if "escape" in cause:
        cause = "a backslash must be doubled, as in \\\\sqrt"
    return f"not valid JSON at column {error.colno}: {cause}."


def lines(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), start=1):
        if (line := line.strip()) and not line.startswith("```"):
            try:
                yield Row(number, json.loads(line), line)
            except (ValueError, RecursionError) as error:
                yield Row(number, None, line, fault=_cause(error))


def document(source: Source) -> Iterator[Row]:
    decoder = json.JSONDecoder()
    text, at, line, depth = "", 0, 1, 0

    def read_on() -> bool:
        nonlocal text, at
        more = file.read(max(BLOCK, len(text) - at))
        text, at = text[at:] + more, 0
        require_utf_8(text, line)
        return bool(more)

    def move_to(position: int) -> None:
        nonlocal at, line
        line, at = line + text.count("\n", at, position), position

    with source.text() as file:
        while True:
            move_to(next(_BETWEEN_RECORDS.finditer(text, at)).end())
            if at == len(text):
                if read_on():
                    continue
                break
            if text[at] == "[]"[depth]:
                depth, at = 1 - depth, at + 1
                continue
            try:
                record, end = decoder.raw_decode(text, at)
            except RecursionError as error:
                raise BadRow(line, _cause(error)) from None
            except ValueError as error:
                position = getattr(error, "pos", at)
                fault = BadRow(line + text.count("\n", at, position), _cause(error))
                cut_short = position > len(text) - 10 or "Unterminated" in str(error)
                if cut_short and len(text) - at > MAX_ROW:
                    raise too_long(line) from None
                if cut_short and read_on():
                    continue
                raise fault from None
            if end - at > MAX_ROW:
                raise too_long(line)
            yield Row(line, record)
            move_to(end)
    if depth:
        raise BadRow(line, "the JSON array has no closing `]`. Was the file cut short?")
