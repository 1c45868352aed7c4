"""What is worth knowing about how a file was read, though it could be read."""

from collections import Counter
from typing import NamedTuple

from rewardmodel.core.validation import storable


class Note(NamedTuple):
    subject: str
    advice: str


class Notes:
    """Counts each kind of note, and remembers where it first came up. The reader keeps `place` current."""

    def __init__(self) -> None:
        self.place = ""
        self._counts: Counter[Note] = Counter()
        self._first: dict[Note, str] = {}
        self._sentences: list[str] = []

    def add(self, note: Note, example: object = "") -> None:
        self._counts[note] += 1
        if note not in self._first:
            quoted = " ".join(str(example)[:60].replace("`", "'").split())
            self._first[note] = f"{self.place} (`{quoted}`)" if quoted else self.place

    def say(self, sentence: str) -> None:
        """Add a note about the whole file."""
        self._sentences.append(sentence)

    def sentences(self) -> list[str]:
        counted = [
            f"{note.subject}: {count:,}, {'first ' if count > 1 else ''}on {self._first[note]}. {note.advice}"
            for note, count in self._counts.items()
        ]
        return [storable(sentence.strip()) for sentence in (*self._sentences, *counted)]
