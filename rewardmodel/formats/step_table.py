"""Labels as CSV for a spreadsheet, with a row for each step and each alternative."""

from collections.abc import Sequence

from rewardmodel.formats.cells import BYTE_ORDER_MARK, csv_lines
from rewardmodel.formats.entries import Judged
from rewardmodel.labels.submissions import noted_path

_FIRST_COLUMNS = (
    *("record", "id", "split", "problem", "answer", "step", "text", "rating", "flagged", "alternative"),
    *("note", "finish_reason", "comment", "labeler", "timestamp", "generation", "kind"),
)
COLUMNS = (*_FIRST_COLUMNS, "tags", "corrected_step", "group")
HEADER = BYTE_ORDER_MARK + csv_lines([COLUMNS])


def is_header(columns: Sequence[str]) -> bool:
    """Of this release's export, or of an earlier one's."""
    return tuple(columns[: len(_FIRST_COLUMNS)]) == _FIRST_COLUMNS


def write(judged: Judged, number: int) -> str:
    entry, sample, [record, *_] = judged
    label, about = record.label(), record.more
    tags, corrected = (dict(enumerate(about.get(key) or ())) for key in ("tags", "corrected_steps"))
    steps: list[tuple[tuple[object, ...], tuple[object, ...]]] = [
        (
            (i + 1, c.text, c.rating and int(c.rating), bool(c.flagged), alternative > 0, note),
            (None, None) if alternative else ("; ".join(tags.get(i, ())), corrected.get(i)),
        )
        for i, step in enumerate(noted_path(label, about.get("notes", {})))
        for alternative, (c, note) in enumerate(step)
    ]
    before = (number, sample.external_id, entry.split, entry.problem, entry.answer)
    made_at = record.made_at and record.made_at.isoformat()
    after = (label.finish_reason, about.get("comment"), record.labeler, made_at, record.generation)
    return csv_lines(
        (*before, *step, *after, about.get("kind"), *error, entry.group)
        for step, error in steps or [((None,) * 6, (None, None))]
    )
