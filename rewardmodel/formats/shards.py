"""The rows of several files as one stream, without the files and rows that are no data."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from rewardmodel.core.records import Split
from rewardmodel.core.validation import storable
from rewardmodel.formats import openai_batch, slips
from rewardmodel.formats.containers import folders, rows_of
from rewardmodel.formats.containers.rows import Header, Row
from rewardmodel.formats.containers.text import Source
from rewardmodel.formats.notes import Note, Notes

OTHER_FILTER = Note(
    "Rows that repeat a sample under another of lm-evaluation-harness's filters", "It counts once."
)
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])")
_SHOWN_NAMES = 5


class Shard(NamedTuple):
    """One of the files.

    Attributes:
        label: What goes before a line's number in a message: its name, if there are several.
        split: The split that its name gives, if the files' names give several.
        may_hold_requests: Whether a later file has batch results, which need their problems.
    """

    name: str
    label: str
    split: Split | None
    may_hold_requests: bool


def rows(
    paths: Sequence[Path],
    header: Header,
    notes: Notes,
    scratch: Path | None,
    lacks_a_problem: Callable[[Row], bool],
) -> Iterator[tuple[Shard, Row]]:
    with folders.opened(paths, scratch) as listing:
        sources, left_out = listing.sources, listing.left_out
        several = len(sources) > 1
        results = [source for source in sources if several and _has_batch_results(source, header)]
        splits = _splits(sources)
        for source in sorted(sources, key=results.__contains__):
            name = storable(source.name)
            label = f"{name}, " if several else ""
            shard = Shard(name, label, splits.get(source.name), bool(results) and source not in results)
            with folders.naming(source, several or source.found):
                found = rows_of(source, header)
                first = list(islice(found, 2))
                # Harnesses and `datasets` put their settings and metrics beside the rows, as one JSON object.
                alone = several and len(first) == 1 and not first[0].columns and ".jsonl" not in name
                if alone and lacks_a_problem(first[0]):
                    left_out.append(name)
                else:
                    yield from ((shard, row) for row in _data(chain(first, found), label, notes))
        if left_out:
            names = ", ".join(f"`{name:.80}`" for name in left_out[:_SHOWN_NAMES])
            more = ", …" if len(left_out) > _SHOWN_NAMES else ""
            notes.say(f"Files that hold no rows, and are left out: {len(left_out):,} ({names}{more}).")
        if splits:
            notes.say(
                "Unless a split is chosen or a row has one, each file's name gives its problems' split."
            )


def _has_batch_results(source: Source, header: Header) -> bool:
    if b"{" not in source.start()[:8]:
        return False
    with folders.naming(source), closing(rows_of(source, header)) as found:  # type: ignore[type-var]
        return any(openai_batch.is_result(row.value) for row in islice(found, 1))


def _splits(sources: Sequence[Source]) -> dict[str, Split]:
    """A data set's train and test files must not be mixed. A single split in every name says nothing."""
    named = {}
    for source in sources:
        if words := _SPLIT_NAME.findall(source.name.lower()):
            named[source.name] = Split(words[-1]) if words[-1] in ("train", "test") else Split.VALIDATION
    return named if len(set(named.values())) > 1 else {}


def _data(found: Iterator[Row], label: str, notes: Notes) -> Iterator[Row]:
    filters: dict[str, Any] = {}
    for row in found:
        notes.place, value = f"{label}line {row.line}", row.value
        if not isinstance(value, dict):
            yield row
        elif not any(cell not in (None, "") and cell == cell for cell in value.values()):
            continue
        elif slips.is_a_total(row):
            notes.add(slips.TOTAL, next(iter(value.values())))
        elif openai_batch.is_result(value) and (failure := openai_batch.failure(value)):
            notes.add(openai_batch.FAILED, failure)
        elif _repeats_a_sample(value, filters):
            notes.add(OTHER_FILTER, value["filter"])
        else:
            yield row


def _repeats_a_sample(row: dict[str, Any], filters: dict[str, Any]) -> bool:
    """lm-evaluation-harness logs a sample once for each way of extracting its answer."""
    if not row.keys() >= {"doc_id", "resps", "filter"}:
        return False
    return filters.setdefault(f"{row['doc_id']} {row.get('doc_hash')}", row["filter"]) != row["filter"]
