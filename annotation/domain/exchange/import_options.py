"""How to read the files of one import, and the mapping that a project remembers from its last."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from django.conf import settings

from annotation.models import Problem, Project
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.formats import openai_batch
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.keys import parse_mapping
from rewardmodel.formats.reading import Format, Reader
from rewardmodel.text.steps import SplitBy, Splitter

LabelSource = StrEnum("LabelSource", ["human", "simulated", *map(str, AutolabelMethod)])  # type: ignore[misc]


class Options(Settings, frozen=True):
    format: Format | None = setting(None, "Format", "Default: told from the keys.")
    split: Split | None = setting(
        None, "Split", "For new problems. Default: as the rows say, or else an 80/10/10 split by hash."
    )
    labels_by: LabelSource = setting(
        LabelSource("human"), "Labels made by", "Machines' labels are kept apart from people's."
    )
    skip_bad_rows: bool = setting(False, "Skip bad rows", "They come back as a file, each with its cause.")
    replace_labels: bool = setting(
        False,
        "Replace earlier labels",
        "For a corrected file. Its labels take the place of the same labeler's imported ones on a solution.",
    )
    map: tuple[str, ...] = setting(
        (),
        "Renamed keys",
        "THEIRS=OURS, once for each key. THEIRS may be a path: doc.problem.",
        max_length=100,
    )
    last_map: bool | None = setting(
        None,
        "Use the last mapping",
        "Without a mapping, take the last import's if the file has its keys. "
        "Default: only if the file has no problem or no solution without it.",
    )
    split_by: SplitBy | None = setting(None, "Split steps by", "Default: as the project's settings say.")
    rate_thinking: bool | None = setting(
        None, "Rate the thinking", "Whether it becomes steps too. Default: as the project's settings say."
    )
    decimal_comma: bool | None = setting(
        None, "Decimal comma", "Whether the answer 2,5 is 2.5. Default: say where a file has such an answer."
    )

    def splitter(self, project: Project) -> Splitter:
        own = project.splitter
        thinking = own.rate_thinking if self.rate_thinking is None else self.rate_thinking
        if self.split_by is SplitBy.SEPARATOR and not own.separator:
            raise Refusal("To split steps by a separator, first give one in the project's settings.")
        return replace(own, by=self.split_by or own.by, rate_thinking=thinking)

    def reader(self, project: Project, path: Path | Sequence[Path]) -> Reader:
        reader = Reader(
            path,
            self.splitter(project),
            self.format,
            parse_mapping(self.map),
            self.split,
            splitter_chosen=self.split_by is not None or self.rate_thinking is not None,
            decimal_comma=self.decimal_comma,
            stored_problems=partial(_problems_by_id, project),
            scratch=settings.HOME,
        )
        last = project.import_mapping
        if last and not self.map and self.last_map is not False and _helps(last, reader, bool(self.last_map)):
            reader.mapping = last
            reader.notes.say(f"The last import's mapping is used: `{'`, `'.join(pairs(last))}`.")
        return reader


def pairs(mapping: Mapping[str, str]) -> list[str]:
    return [f"{theirs}={ours}" for theirs, ours in mapping.items()]


def _helps(mapping: Mapping[str, str], reader: Reader, wanted: bool) -> bool:
    """Judged by the first row. Unless it is `wanted`, a file that reads well by itself must read as ever."""
    mapped = _first_entry(replace(reader, mapping=mapping))
    if mapped is None or wanted:
        return mapped is not None
    unmapped = _first_entry(replace(reader))
    return unmapped is None or (bool(mapped.samples) and not unmapped.samples)


def _first_entry(reader: Reader) -> Entry | None:
    """None if the first row is bad, or lacks a mapped key."""
    try:
        with closing(iter(reader)) as entries:  # type: ignore[type-var]
            entry = next(entries, None)
    except Refusal:
        return None
    return None if reader.unseen else entry


def _problems_by_id(project: Project) -> dict[str, str]:
    """The text of each problem that alone has its id."""
    found: dict[str | None, str | None] = {}
    for metadata, text in Problem.objects.of(project).values_list("metadata", "text").iterator():
        key = openai_batch.id_in(metadata)
        found[key] = None if key in found else text
    return {key: text for key, text in found.items() if key is not None and text is not None}
