"""The keys and paths that a file has, what each was read as, and which held long text that went unused."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from rewardmodel.core.validation import storable
from rewardmodel.formats import paths, rejects
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.literals import parsed

MAX_KEYS, MAX_PATHS, EXAMPLE_LENGTH = 40, 40, 70
# Paths and long text are looked for in this many rows.
FIRST_ROWS = 200


class Survey:
    """What the preview offers for mapping.

    Attributes:
        keys: Each key and path, with ours that it was read as, or with nothing.
        paths: Those of `keys` that lead into a nested value.
        examples: The start of a value of each.
    """

    def __init__(self) -> None:
        self.keys: dict[str, str] = {}
        self.paths: list[str] = []
        self.examples: dict[str, str] = {}
        self._rows = 0
        self._long_text: Counter[str] = Counter()

    def look_at(self, row: Mapping[str, Any]) -> None:
        self._rows += 1
        for name, value in row.items():
            if name not in self.keys and name != rejects.KEY and len(self.keys) - len(self.paths) < MAX_KEYS:
                self._add(name, value)
            if self._rows <= FIRST_ROWS:
                for path, example in paths.leaves(parsed(value), name):
                    if path != name and storable(path) not in self.keys and len(self.paths) < MAX_PATHS:
                        self.paths.append(self._add(path, example))

    def _add(self, name: str, example: Any) -> str:
        name, text = storable(name), "" if example is None or isinstance(example, dict) else str(example)
        self.keys.setdefault(name, "")
        start = " ".join(text[:EXAMPLE_LENGTH].split())
        self.examples[name] = storable(start + "…" if len(text) > EXAMPLE_LENGTH else start)
        return name

    def record(self, meanings: Mapping[str, str]) -> None:
        """Note what these keys and paths were read as."""
        for name, ours in meanings.items():
            if self.keys.get(name) != ours:
                same = (key for key in self.keys if paths.steps(key) == paths.steps(name))
                self.keys[name if name in self.keys else next(same, storable(name))] = ours

    def look_for_long_text(self, entry: Entry) -> None:
        for name, value in entry.metadata.items() if self._rows <= FIRST_ROWS else ():
            for path, example in paths.leaves(parsed(value), name):
                text = example[0] if isinstance(example, list) else example
                if isinstance(text, str) and _is_long(text) and not _is_used(text, entry):
                    self._long_text[storable(path)] += len(text)

    def unused_long_text(self) -> list[str]:
        """The keys most likely to hold solutions, the longest first."""
        return [name for name, _ in self._long_text.most_common(3) if name != "system"]


def _is_long(text: str) -> bool:
    """Longer than a title or an id, in any script."""
    return len(text) >= 30 and (text.count(" ") > 4 or "\n" in text or not text.isascii())


def _is_used(text: str, entry: Entry) -> bool:
    return text.strip() in entry.problem or text == entry.reference_solution
