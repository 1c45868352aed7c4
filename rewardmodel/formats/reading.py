"""A file of any supported format, as entries whose solutions are split into steps."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Any

from rewardmodel.answers import final_answer
from rewardmodel.errors import BadRow, Refusal
from rewardmodel.formats import plain, prm800k
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.rows import read_rows
from rewardmodel.steps import Splitter
from rewardmodel.validation import MAX_STEPS


class Format(StrEnum):
    PLAIN = "plain"
    PRM800K = "prm800k"


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip()).casefold()


def parse_mapping(pairs: list[str]) -> dict[str, str]:
    """`THEIRS=OURS` pairs as a mapping."""
    mapping = {}
    for pair in pairs:
        theirs, _, ours = pair.rpartition("=")
        if not theirs.strip() or _key(ours) not in plain.KEYS:
            raise Refusal(f"Write {pair!r} as THEIRS=OURS, where OURS is one of {', '.join(plain.KEYS)}.")
        mapping[_key(theirs)] = _key(ours)
    return mapping


@dataclass(frozen=True)
class Reader:
    path: Path
    splitter: Splitter = field(default_factory=Splitter)
    format: Format | None = None
    """Told from each row's keys when None."""
    mapping: Mapping[str, str] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Entry]:
        unseen, empty = set(self.mapping), True
        for line, row in read_rows(self.path, lambda cells: "problem" in map(self._ours, cells)):
            try:
                if not isinstance(row, dict):
                    raise Refusal("a row should be an object with keys")
                if unseen:
                    unseen -= set(map(_key, row))
                entry = self._entry(row)
                for sample in entry.samples:
                    self._split(sample)
            except Refusal as refusal:
                raise BadRow(line, f"{str(refusal).rstrip('.')}.") from None
            entry.line, empty = line, False
            yield entry
        if empty:
            raise Refusal("The file has no rows.")
        if unseen:
            raise Refusal(f"No row has the mapped key `{min(unseen)}`.")

    def _ours(self, name: str) -> str:
        return self.mapping.get(_key(name), _key(name))

    def _entry(self, row: dict[str, Any]) -> Entry:
        if self.format is not Format.PLAIN:
            keyed = {_key(name): value for name, value in row.items()}
            if self.format is Format.PRM800K or prm800k.recognises(keyed):
                return prm800k.read(keyed)
        displaced = {self.mapping[key] for key in map(_key, row) if key in self.mapping}
        known: dict[str, Any] = {}
        others: dict[str, Any] = {}
        for name, value in row.items():
            ours = self._ours(name)
            if ours not in plain.KEYS or (ours in displaced and _key(name) not in self.mapping):
                others[name] = value
            elif ours in known:
                raise Refusal(f"two keys mean `{ours}`")
            else:
                # An empty completion is a sample; any other empty text is an empty cell.
                known[ours] = None if value == "" and ours != "completion" else value
        if "problem" not in known:
            keys = ", ".join(f"`{name}`" for name in list(row)[:12]) or "no keys"
            raise Refusal(f"`problem` is missing. The row has {keys}; map one to it as THEIRS=problem")
        return plain.read(known, others)

    def _split(self, sample: Sample) -> None:
        if sample.steps is None:
            if sample.thinking:
                sample.completion = f"<think>{sample.thinking}</think>{sample.completion}"
            sample.thinking, sample.steps = self.splitter.split(sample.completion)
        count = len(sample.steps)
        if count > MAX_STEPS:
            raise Refusal(f"the solution has {count:,} steps, and the limit is {MAX_STEPS:,}")
        if sample.ratings and len(sample.ratings) > count:
            raise Refusal(f"`ratings` has {len(sample.ratings)} values for {count} steps")
        if sample.step_scores and len(sample.step_scores) != count:
            raise Refusal(f"`step_scores` has {len(sample.step_scores)} values for {count} steps")


def given_answer(sample: Sample) -> str | None:
    """The final answer that a sample states, or else that its text ends on."""
    return sample.given_answer or final_answer(sample.completion or "\n\n".join(sample.steps or ()))
