"""A file of any supported format, as entries whose solutions are split into steps."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.core.records import Split, Trajectory
from rewardmodel.core.validation import MAX_STEPS, storable
from rewardmodel.formats import (
    keys,
    math_shepherd,
    native,
    plain,
    prm800k,
    problems,
    processbench,
    rejects,
    scored_samples,
    step_table,
    trl,
)
from rewardmodel.formats.containers import read_rows
from rewardmodel.formats.containers.rows import Header, NoHeader, Row, check_nesting
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.plain import key_of
from rewardmodel.labels.labels import label_from_ratings, trajectory
from rewardmodel.text.answers import final_answer
from rewardmodel.text.steps import Splitter

MAX_NOTED_KEYS = 40


class Format(StrEnum):
    PLAIN = "plain"
    PRM800K = "prm800k"
    PROCESSBENCH = "processbench"
    SCORED_SAMPLES = "scored-samples"
    TRL = "trl"
    MATH_SHEPHERD = "math-shepherd"
    NATIVE = "native"


# Formats whose keys are not mapped, and those whose rows can be put as plain ones.
EXACT = {Format.NATIVE: native, Format.PRM800K: prm800k}
TRANSLATED = {
    Format.PROCESSBENCH: processbench,
    Format.SCORED_SAMPLES: scored_samples,
    Format.TRL: trl,
    Format.MATH_SHEPHERD: math_shepherd,
}


@dataclass
class Reader:
    path: Path
    splitter: Splitter = field(default_factory=Splitter)
    format: Format | None = None
    """Told from each row's keys when None."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    split: Split | None = None
    """For every problem, whatever the rows say."""
    skip: Callable[[Row, BadRow], None] | None = None
    """Is told of each bad row, which is then passed over."""

    formats: Counter[Format] = field(default_factory=Counter, init=False)
    """Of the rows that were read."""
    keys: dict[str, str] = field(default_factory=dict, init=False)
    """The keys that were met, each with ours that it was read as, or with nothing."""

    def __iter__(self) -> Iterator[Entry]:
        unseen, empty = set(self.mapping), True
        splits: dict[int, Split] = {}
        for row in self._rows():
            if isinstance(row.value, dict) and not any(
                v not in (None, "") and v == v for v in row.value.values()
            ):
                continue
            empty = False
            if unseen:
                unseen -= set(map(key_of, row.columns or (row.value if isinstance(row.value, dict) else ())))
            try:
                format, entry = self._entry(row)
                entry.split = self.split or entry.split
                if (
                    entry.split
                    and (first := splits.setdefault(hash(entry.problem), entry.split)) != entry.split
                ):
                    raise Refusal(f"an earlier row puts this problem in {first}, not {entry.split}")
            except Refusal as refusal:
                fault = BadRow(row.line, storable(f"{str(refusal).rstrip('.')}."))
                if self.skip is None:
                    raise fault from None
                self.skip(row, fault)
            else:
                self.formats[format] += 1
                yield entry
        if empty:
            raise Refusal("The file has no rows.")
        if unseen:
            raise Refusal(f"No row has the mapped key `{min(unseen)}`.")

    def _rows(self) -> Iterator[Row]:
        names = ("problem", "input", *keys.ALIASES["problem"][0])
        header = Header(lambda cell: self.mapping.get(key_of(cell), key_of(cell)) in names, "problem")
        try:
            for row in read_rows(self.path, header):
                if row.columns and not self.mapping and tuple(row.columns) == step_table.COLUMNS:
                    raise Refusal(
                        "This CSV export is for spreadsheets. Use the native format to move labels."
                    )
                yield row
        except NoHeader as fault:
            self._note({name: key_of(name) * (key_of(name) in plain.KEYS) for name in fault.columns})
            raise

    def _note(self, met: dict[str, str]) -> None:
        if met.items() <= self.keys.items():
            return
        for name, ours in met.items():
            name = storable(name)
            if name != rejects.KEY and (name in self.keys or len(self.keys) < MAX_NOTED_KEYS):
                self.keys[name] = ours or self.keys.get(name, "")

    def _entry(self, row: Row) -> tuple[Format, Entry]:
        if row.fault or not isinstance(row.value, dict):
            raise Refusal(row.fault or "a row should be an object with keys")
        values = {key_of(name): value for name, value in row.value.items() if name != rejects.KEY}
        if format := self._told(EXACT, values):
            entry = EXACT[format].read(values)
        else:
            format, entry = self._plain(row.value, in_a_table=bool(row.columns))
        check_nesting(entry.metadata)
        for sample in entry.samples:
            self._split(sample)
        return format, entry

    def _told(self, formats: Mapping[Format, Any], values: dict[str, Any]) -> Format | None:
        if self.format:
            return self.format if self.format in formats else None
        return next((format for format, module in formats.items() if module.recognises(values)), None)

    def _plain(self, row: dict[str, Any], in_a_table: bool) -> tuple[Format, Entry]:
        self._note({name: "" for name in row if name not in self.keys})
        values, names, others = keys.keyed(row, self.mapping)
        given = set(values)
        if format := self._told(TRANSLATED, values):
            values = TRANSLATED[format].to_plain(values)
        taken = given - set(values)
        keys.adopt_usual_names(values, names)
        read = (*plain.KEYS, "solution", "choices", *taken)
        self._note({name: ours for ours, name in names.items() if ours in read})
        if "problem" not in values and in_a_table and "input" not in values:
            raise Refusal("`problem` is empty")
        if "problem" not in values:
            listed = ", ".join(f"`{name:.40}`" for name in list(row)[:12]) or "no keys"
            raise Refusal(f"`problem` is missing. The row has {listed}; map one to it as THEIRS=problem")
        values = problems.to_plain(values)
        others |= {names[key]: row[names[key]] for key in values if key not in plain.KEYS and key in names}
        entry = plain.read({key: value for key, value in values.items() if key in plain.KEYS}, others)
        if isinstance(reference := values.get("solution"), str):
            entry.reference_solution = storable(reference)
        return format or Format.PLAIN, entry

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
                label, mode = record.label(), record.mode
                if record.more and not native.counts(record.more):
                    continue
            elif sample.ratings:
                label, mode = label_from_ratings(sample.steps or [], sample.ratings)
            else:
                continue
            if label.finished:
                trajectories.append(trajectory(entry.problem, [label], mode))
    return trajectories
