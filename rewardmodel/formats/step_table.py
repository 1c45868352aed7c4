"""Labels as CSV for a spreadsheet, with a row for each step and each alternative."""

from rewardmodel.formats.cells import BYTE_ORDER_MARK, csv_lines
from rewardmodel.formats.entries import Judged
from rewardmodel.labels.submissions import noted_path

COLUMNS = (
    *("record", "id", "split", "problem", "answer", "step", "text", "rating", "flagged", "alternative"),
    *("note", "finish_reason", "comment", "labeler", "timestamp", "generation", "kind"),
)
HEADER = BYTE_ORDER_MARK + csv_lines([COLUMNS])


def write(judged: Judged, number: int) -> str:
    entry, sample, [record, *_] = judged
    label, about = record.label(), record.more
    steps: list[tuple[object, ...]] = [
        (i + 1, c.text, c.rating and int(c.rating), bool(c.flagged), alternative > 0, note)
        for i, step in enumerate(noted_path(label, about.get("notes", {})))
        for alternative, (c, note) in enumerate(step)
    ]
    before = (number, sample.external_id, entry.split, entry.problem, entry.answer)
    made_at = record.made_at and record.made_at.isoformat()
    after = (label.finish_reason, about.get("comment"), record.labeler, made_at, record.generation)
    return csv_lines((*before, *step, *after, about.get("kind")) for step in steps or [(None,) * 6])
