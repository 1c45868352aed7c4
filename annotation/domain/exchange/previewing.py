"""What a file would come to, found without storing any of it."""

from collections import Counter
from textwrap import shorten
from typing import Any

from annotation.domain.exchange import overlong
from annotation.domain.exchange.import_options import pairs
from annotation.domain.exchange.importing import ImportRequest
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Result
from annotation.models import Job, Problem, Project, Role
from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.core.records import Split
from rewardmodel.core.validation import digest
from rewardmodel.formats.containers.rows import Row
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.reading import given_answer
from rewardmodel.text.conversations import Turn
from rewardmodel.text.token_limits import Overlong

SHOWN_FAULTS, SHOWN_ROWS, SHOWN_STEPS, SHOWN_LENGTH = 10, 3, 15, 3000
LONGEST_COLUMN = 15


def _preview(attempt: Attempt, request: ImportRequest) -> Result:
    reader = request.reader(attempt.job)
    counts = Counter(dict.fromkeys(("rows", "bad_rows", "solutions", "conversations", "annotations"), 0))
    lengths: Counter[int] = Counter()
    problems: dict[str, Split | None] = {}
    faults: list[str] = []
    shown: dict[str, dict[str, Any]] = {}
    refusal, too_long = "", Overlong(overlong.limit(attempt.job.project))
    groups: set[str] = set()

    def skip(row: Row, fault: BadRow) -> None:
        counts["bad_rows"] += 1
        attempt.advance("Reading the file", counts["rows"] + counts["bad_rows"])
        if len(faults) < SHOWN_FAULTS:
            faults.append(str(fault))

    reader.skip = skip
    try:
        for entry in reader:
            counts["rows"] += 1
            attempt.advance("Reading the file", counts["rows"] + counts["bad_rows"])
            key = digest(entry.problem)
            problems[key] = problems.get(key) or entry.split
            groups.update([] if entry.group is None else [str(entry.group)])
            for sample in entry.samples:
                counts["annotations"] += bool(sample.ratings or sample.record)
                # The native format has a row of its own for each solution that a label is of.
                if not (sample.record and sample.record.more):
                    counts["solutions"] += 1
                    counts["conversations"] += bool(sample.conversation)
                    too_long.add(*sample.model_input(entry.problem))
                    lengths[min(len(sample.steps or ()), LONGEST_COLUMN)] += 1
            if len(shown) < SHOWN_ROWS or (key in shown and not shown[key]["steps"]):
                first = entry.samples[0] if entry.samples else Sample()
                shown[key] = _shown(entry, first, attempt.job.project.answer_marker)
    except Refusal as fatal:
        refusal = str(fatal)

    notes = [*reader.notes.sentences(), *filter(None, [too_long.sentence()])]
    result = {
        **counts,
        "problems": len(problems),
        "groups": len(groups),
        **_already_here(attempt.job.project, problems),
        "formats": list(reader.formats),
        "harnesses": sorted(reader.harnesses),
        "files": len(reader.files),
        "keys": reader.survey.keys,
        "paths": reader.survey.paths,
        "examples": reader.survey.examples,
        "map": pairs(reader.mapping),
        "notes": notes,
        "unused_text": [] if counts["solutions"] else reader.unused_text(),
        "lengths": [lengths[steps] for steps in range(max(lengths, default=-1) + 1)],
        "shown": list(shown.values()),
        "faults": faults,
        "refusal": refusal,
    }
    sound = "{rows:,} sound rows and {bad_rows:,} bad ones. Problems: {problems:,}. Solutions: {solutions:,}."
    unused = (name for name, ours in reader.survey.keys.items() if name.strip() and not ours)
    unread = ", ".join(name for name in unused if name not in reader.survey.paths)
    for line in (
        *faults,
        *notes,
        *_first_cut(list(shown.values())),
        *([f"Kept as metadata: {unread:.300}."] if unread and counts["rows"] else []),
        refusal or f"{sound} Labels: {{annotations:,}}. Nothing is stored.".format(**result),
    ):
        attempt.log(line)
    return result


def _first_cut(shown: list[dict[str, Any]]) -> list[str]:
    """The start of each step of the first solution that was split here, for a terminal."""
    row = next((row for row in shown if row["was_split_here"] and row["steps"]), None)
    if row is None:
        return []
    starts = [
        f"  {n}. {shorten(step, 100, placeholder=' …')}" for n, step in enumerate(row["steps"], start=1)
    ]
    more = [f"  and {row['more_steps']:,} more"] if row["more_steps"] else []
    return ["The first solution is split into:", *starts, *more]


def _shown(entry: Entry, sample: Sample, answer_marker: str) -> dict[str, Any]:
    steps = sample.steps or []
    ratings = sample.record.label().ratings() if sample.record else sample.ratings
    return {
        "problem": entry.problem[:SHOWN_LENGTH],
        "answer": entry.answer and entry.answer[:SHOWN_LENGTH],
        "steps": [step[:SHOWN_LENGTH] for step in steps[:SHOWN_STEPS]],
        "more_steps": len(steps[SHOWN_STEPS:]),
        "ratings": (ratings or [])[:SHOWN_STEPS],
        "thinking": len(sample.thinking),
        "was_split_here": bool(sample.completion),
        "given_answer": given_answer(sample, answer_marker),
        "contexts": _contexts(sample.conversation.beside(entry.problem)) if sample.conversation else None,
    }


def _contexts(turns: list[Turn]) -> list[list[dict[str, str]]]:
    """The turns before each step that is shown."""
    before: list[list[dict[str, str]]] = [[]]
    for turn in turns:
        if turn.step is None:
            before[-1].append({"role": turn.role, "tool": turn.tool, "text": turn.text[:SHOWN_LENGTH]})
        else:
            before.append([])
    return before[:-1][:SHOWN_STEPS]


def _already_here(project: Project, problems: dict[str, Split | None]) -> dict[str, int]:
    stored = Problem.objects.of(project).values_list("digest", "split")
    moves = [problems[key] not in (None, split) for key, split in stored if key in problems]
    return {"known_problems": len(moves), "in_another_split": sum(moves)}


PREVIEW_IMPORT = JobType(
    "preview-import",
    "Preview an import",
    ImportRequest,
    _preview,
    Job.Lane.DATA,
    role=Role.ADMIN,
    form="import",
    keeps_upload=True,
)
