"""A row's keys, under our names."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import plain, rejects
from rewardmodel.formats.plain import key_of

# Mapping a key to this keeps it from being read as one of ours.
METADATA = "metadata"
TARGETS = (*plain.KEYS, "solution", "choices", "label", "labels", METADATA)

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
_SOLUTION_KEYS = ("steps", "completion", "completions")


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """`THEIRS=OURS` pairs as a mapping."""
    mapping = {}
    for pair in pairs:
        theirs, _, ours = pair.rpartition("=")
        if not theirs.strip() or key_of(ours) not in TARGETS:
            raise Refusal(f"Write {pair!r:.80} as THEIRS=OURS, where OURS is one of {', '.join(TARGETS)}.")
        mapping[key_of(theirs)] = key_of(ours)
    return mapping


class Keyed(NamedTuple):
    values: dict[str, Any]
    names: dict[str, str]
    """The name that each of `values` had in the file."""
    set_aside: dict[str, Any]
    """What was mapped to metadata, or gave way to a mapped key."""


def keyed(row: dict[str, Any], mapping: Mapping[str, str]) -> Keyed:
    mapped = {mapping[key] for key in map(key_of, row) if key in mapping}
    result = Keyed({}, {}, {})
    for name, value in row.items():
        theirs = key_of(name)
        ours = mapping.get(theirs, theirs)
        if theirs == rejects.KEY:
            continue
        gives_way = ours in mapped and theirs not in mapping
        if ours == METADATA or gives_way or (ours in result.values and ours not in plain.KEYS):
            result.set_aside[name] = value
        elif ours in result.values:
            raise Refusal(f"two keys mean `{ours}`")
        else:
            # An empty completion is a sample. Other empty text is an empty cell, as is a data frame's NaN.
            result.values[ours] = None if value != value or (value == "" and ours != "completion") else value
            result.names[ours] = name
    return result


def adopt_usual_names(values: dict[str, Any], names: dict[str, str]) -> None:
    for ours, (usual, types) in ALIASES.items():
        if all(values.get(key) is None for key in (_SOLUTION_KEYS if ours in _SOLUTION_KEYS else [ours])):
            theirs = next((key for key in usual if isinstance(values.get(key), types)), None)
            if theirs:
                values[ours], names[ours] = values.pop(theirs), names.pop(theirs, theirs)
            if theirs == "instruction" and isinstance(values.get("input"), str):
                # Alpaca's rows state the task in one key, and its particulars in the other.
                values[ours] = f"{values[ours]}\n\n{values.pop('input')}"
