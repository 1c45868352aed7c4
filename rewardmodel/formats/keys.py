"""A row's keys, under our names."""

from collections.abc import Iterable, Mapping
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import paths, plain, rejects
from rewardmodel.formats.containers.rows import Row
from rewardmodel.formats.paths import key_of

# Mapping a key to this keeps it from being read as one of ours.
METADATA = "metadata"
EXTRA_KEYS = ("group", "reward", "tags", "corrected_steps")
TARGETS = (*plain.KEYS, "solution", "choices", "messages", "tools", *EXTRA_KEYS, "label", "labels", METADATA)
SOLUTION_KEYS = ("steps", "completion", "completions")
# These take a cell's stored value, and not the text that is shown for it.
_AS_STORED = {*plain.KEYS, "label", "labels"} - {
    "problem",
    "answer",
    "given_answer",
    "thinking",
    *SOLUTION_KEYS,
}

_SINGLE_SOLUTION_KEYS = {*plain.KEYS} - {"completions"}

_SCALAR = (str, int, float)
# Usual names, which count only where a row lacks ours and the value is of a fitting type.
ALIASES: dict[str, tuple[tuple[str, ...], tuple[type, ...]]] = {
    "problem": (("question", "prompt", "query", "problem_text", "instruction"), _SCALAR),
    "answer": (
        (
            *("ground_truth_answer", "ground_truth", "reference_answer"),
            *("expected_answer", "gold_answer", "correct_answer"),
        ),
        _SCALAR,
    ),
    "completions": (("responses", "generations", "outputs"), (list,)),
    "completion": (("response", "generated_solution", "model_output", "output"), (str,)),
    "choices": (("options",), (list,)),
}


def usual_names(*ours: str) -> list[str]:
    return [name for key in ours for name in ALIASES[key][0]]


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """`THEIRS=OURS` pairs as a mapping."""
    mapping = {}
    for pair in pairs:
        theirs, _, ours = pair.rpartition("=")
        if not theirs.strip() or key_of(ours) not in TARGETS:
            raise Refusal(f"Write {pair!r:.80} as THEIRS=OURS, where OURS is one of {', '.join(TARGETS)}.")
        mapping[key_of(theirs)] = key_of(ours)
    return mapping


def is_read_as_stored(name: str, mapping: Mapping[str, str]) -> bool:
    return mapping.get(key_of(name), key_of(name)) in _AS_STORED


def nested(row: Mapping[str, Any], mapping: Mapping[str, str]) -> dict[str, Any]:
    """The values at the mapping's paths. A key that itself has a dot in it is no path."""
    wanted = [theirs for theirs in mapping if len(paths.steps(theirs)) > 1]
    found = {path: paths.find(row, path) for path in wanted if path not in map(key_of, row)}
    return {path: value for path, value in found.items() if value is not None}


class Fields:
    """A row on its way to the plain format.

    Attributes:
        values: By our key, or by the row's own where it has no meaning yet.
        names: The key or path that each of `values` has in the file.
        set_aside: What was mapped to metadata, or gave way to a mapped key.
        used: Keys of the file that went into a value beside the one that `names` gives.
    """

    def __init__(self, row: Row, mapping: Mapping[str, str]) -> None:
        self.row, self.mapping = row, mapping
        self.values: dict[str, Any] = {}
        self.names: dict[str, str] = {}
        self.set_aside: dict[str, Any] = {}
        self.used: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        given, mapped = row.value, set()
        if mapping:
            found = {path: v for path, v in nested(given, mapping).items() if mapping[path] != METADATA}
            self._paths, given = {path: mapping[path] for path in found}, given | found
            mapped = {mapping[key] for key in map(key_of, given) if key in mapping}
            # With `choices[0].text` mapped, `choices` is not multiple choice.
            mapped |= {paths.steps(path)[0] for path in found} & {*plain.KEYS, "choices"}
        for name, value in given.items():
            theirs = key_of(name)
            ours = mapping.get(theirs, theirs)
            if theirs == rejects.KEY:
                continue
            gives_way = ours in mapped and theirs not in mapping
            if ours == METADATA or gives_way or (ours in self.values and ours not in plain.KEYS):
                self.set_aside[name] = value
            elif ours in self.values:
                raise Refusal(f"two keys mean `{ours}`")
            else:
                if name in row.shown and not is_read_as_stored(name, mapping):
                    value = row.shown[name].value
                # An empty completion is a sample. Other empty text is an empty cell, as is NaN.
                self.values[ours] = (
                    None if value != value or (value == "" and ours != "completion") else value
                )
                self.names[ours] = name

    def lacks(self, ours: str) -> bool:
        if ours in SOLUTION_KEYS:
            return all(self.values.get(key) is None for key in SOLUTION_KEYS)
        return self.values.get(ours) is None

    def is_plain(self) -> bool:
        """Whether the row is JSON with only our keys, and a problem and a solution with no wrapping."""
        values = self.values
        return (
            not (self.mapping or self.row.columns)
            and values.keys() <= _SINGLE_SOLUTION_KEYS
            and isinstance(values.get("problem"), str)
            and isinstance(values.get("completion", ""), str)
            and ("completion" in values or values.get("steps") is not None)
        )

    def rename(self, theirs: str, ours: str, value: Any) -> None:
        """Make `value`, which was read from the key `theirs`, our key's."""
        del self.values[theirs]
        self.values[ours], self.names[ours] = value, self.names.pop(theirs, theirs)

    def use(self, theirs: str, ours: str) -> Any:
        """Take a key's value out, as a part of ours."""
        self.used[self.names.pop(theirs, theirs)] = ours
        return self.values.pop(theirs)

    def find(self, path: str) -> Any:
        """The value at a path, unless the user has said what it means."""
        return None if key_of(path) in self.mapping else paths.find(self.values, path)

    def adopt(self, path: str, ours: str, value: Any) -> None:
        """Make `value`, which was read from a key or a path, our key's."""
        if path in self.values:
            self.rename(path, ours, value)
        else:
            self.values[ours], self.names[ours], self._paths[path] = value, path, ours

    def adopt_usual_names(self) -> None:
        for ours, (usual, types) in ALIASES.items():
            if self.values.keys().isdisjoint(usual):
                continue
            theirs = next((key for key in usual if isinstance(self.values.get(key), types)), None)
            if theirs and self.lacks(ours):
                self.rename(theirs, ours, self.values[theirs])
                if theirs == "instruction" and isinstance(self.values.get("input"), str):
                    # Alpaca's rows state the task in one key, and its particulars in the other.
                    self.values[ours] = f"{self.values[ours]}\n\n{self.use('input', ours)}"

    def metadata(self) -> dict[str, Any]:
        """What has no place in the plain format, as the file had it."""
        names = [self.names[key] for key in self.values if key not in plain.KEYS and key in self.names]
        kept = self.set_aside | {name: self.row.value[name] for name in names if name in self.row.value}
        # Each solution gets a copy of the metadata, which must not hold all the others.
        for path in (path for path, ours in self._paths.items() if ours in SOLUTION_KEYS):
            kept = paths.without(kept, paths.steps(path))
        return kept
