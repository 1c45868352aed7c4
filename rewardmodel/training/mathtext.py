"""Mathematical text for a first stage of language-model training, as with the paper's MathMix."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.formats.containers import read_rows
from rewardmodel.formats.containers.rows import Header

# A run of this many words in common is a copy; a shorter problem has to appear whole.
SHARED_WORDS = 13
_PARTS = ("text", "problem", "question", "solution", "completion", "answer")


def read_texts(path: Path) -> list[str]:
    """A document for each row: its `text`, or else its problem and solution."""
    texts = []
    for read in read_rows(path, Header(lambda cell: cell.casefold() in _PARTS, "text")):
        line, row, fault = read.line, read.value, read.fault
        keyed = {key.strip().casefold(): value for key, value in row.items()} if isinstance(row, dict) else {}
        parts = [keyed[key].strip() for key in _PARTS if isinstance(keyed.get(key), str)]
        if fault or not any(parts):
            raise BadRow(line, fault or "a row needs `text`, or a `problem` or `question` with its solution.")
        texts.append(parts[0] if keyed.get("text") else "\n".join(parts))
    if not texts:
        raise Refusal("The file has no rows.")
    return texts


def without(texts: Iterable[str], problems: Iterable[str]) -> list[str]:
    """The texts that quote none of the problems, whatever their case, spacing and punctuation."""
    quoted = {
        run for words in map(_words, problems) if words for run in _runs(words, min(len(words), SHARED_WORDS))
    }
    lengths = set(map(len, quoted))

    def is_clean(text: str) -> bool:
        words = _words(text)
        return all(quoted.isdisjoint(_runs(words, length)) for length in lengths)

    return list(filter(is_clean, texts))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(length)), strict=False)
