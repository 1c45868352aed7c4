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
from rewardmodel.formats import plain, prm800k, problems, processbench, scored_samples
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.rows import read_rows
from rewardmodel.labels import label_from_ratings, trajectory
from rewardmodel.records import Split, Trajectory
from rewardmodel.steps import Splitter
from rewardmodel.validation import MAX_STEPS, storable


class Format(StrEnum):
    PLAIN = "plain"
    PRM800K = "prm800k"
    PROCESSBENCH = "processbench"
    SCORED_SAMPLES = "scored-samples"


# Formats whose rows can be put as plain ones.
TRANSLATED = {Format.PROCESSBENCH: processbench, Format.SCORED_SAMPLES: scored_samples}
# Usual names, which count only where a row lacks ours.
ALIASES = {"problem": ("question", "prompt")}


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
        for line, row in read_rows(self.path, self._is_header):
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

    def _is_header(self, cells: list[str]) -> bool:
        return any(self._ours(cell) in ("problem", *ALIASES["problem"]) for cell in cells)

    def _entry(self, row: dict[str, Any]) -> Entry:
        if self.format in (None, Format.PRM800K):
            keyed = {_key(name): value for name, value in row.items()}
            if self.format or prm800k.recognises(keyed):
                return prm800k.read(keyed)
        keyed, names, others = self._keyed(row)
        for format, module in TRANSLATED.items():
            if self.format is format or (not self.format and module.recognises(keyed)):
                keyed = module.to_plain(keyed)
                break
        for ours, usual in ALIASES.items():
            if ours not in keyed and (theirs := next((key for key in usual if key in keyed), None)):
                keyed[ours] = keyed.pop(theirs)
        if "problem" not in keyed:
            keys = ", ".join(f"`{name}`" for name in list(row)[:12]) or "no keys"
            raise Refusal(f"`problem` is missing. The row has {keys}; map one to it as THEIRS=problem")
        keyed = problems.to_plain(keyed)
        others |= {names[key]: row[names[key]] for key in keyed if key not in plain.KEYS and key in names}
        entry = plain.read({key: value for key, value in keyed.items() if key in plain.KEYS}, others)
        if isinstance(reference := keyed.get("solution"), str):
            entry.reference_solution = storable(reference)
        return entry

    def _keyed(self, row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str], dict[str, Any]]:
        """The row under our keys, the name that each had, and what gave way to a mapped key."""
        mapped = {self.mapping[key] for key in map(_key, row) if key in self.mapping}
        keyed: dict[str, Any] = {}
        names, displaced = {}, {}
        for name, value in row.items():
            ours = self._ours(name)
            if (ours in mapped and _key(name) not in self.mapping) or (
                ours in keyed and ours not in plain.KEYS
            ):
                displaced[name] = value
            elif ours in keyed:
                raise Refusal(f"two keys mean `{ours}`")
            else:
                # An empty completion is a sample; any other empty text is an empty cell.
                keyed[ours], names[ours] = None if value == "" and ours != "completion" else value, name
        return keyed, names, displaced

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
    if sample.truncated:
        return None
    return sample.given_answer or final_answer(sample.completion or "\n\n".join(sample.steps or ()))


def read_labels(path: str | Path, split: str = Split.TRAIN) -> list[Trajectory]:
    """The finished labels in a file of any supported format, without gold and screening answers.

    A row that names no split is in train.
    """
    trajectories = []
    for entry in Reader(Path(path)):
        for sample in entry.samples if (entry.split or Split.TRAIN) == split else ():
            if (record := sample.record) and not (record.quality_control or record.screening):
                label, mode = record.label, record.mode
            elif sample.ratings:
                label, mode = label_from_ratings(sample.steps or [], sample.ratings)
            else:
                continue
            if label.finished:
                trajectories.append(trajectory(entry.problem, [label], mode))
    return trajectories
