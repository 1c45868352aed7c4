"""Bringing a file into a project, whole or not at all.

The whole file is checked, and what it comes to is set aside on disk. Only then is it written, in short
transactions, since one long one would hold SQLite's only write lock against the labelers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.files import File
from django.db import transaction
from pydantic import BaseModel

from annotation.domain.core import projects, uploads
from annotation.domain.corpus import grading, stored_scores
from annotation.domain.corpus import import_journal as journal
from annotation.domain.exchange import unpublished
from annotation.domain.exchange.import_options import Options
from annotation.domain.exchange.staging import Stager, StatedProblem
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import (
    Annotation,
    Import,
    Job,
    Membership,
    Problem,
    Project,
    Role,
    Score,
    Solution,
    Upload,
    planner,
)
from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.core.validation import digest, storable
from rewardmodel.formats.containers.rows import Row
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.keys import parse_mapping
from rewardmodel.formats.reading import Reader
from rewardmodel.formats.rejects import Rejects
from rewardmodel.formats.spool import Spool
from rewardmodel.grading import Grader

CHUNK = 1000
# From this many rows on, an import can make the query planner's statistics badly wrong.
LARGE_IMPORT = 200
# The counts of a report that stand for a change to the project.
CHANGES = (*Stager.ADDED, "amended", "replaced")
KEEP_STEPS = "Stored solutions that keep their steps, as the chosen splitter is only for new ones"
OFFER_TO_REPLACE = (
    "Earlier labels of which this file has another version: {:,}. Both are kept, and training leaves out a "
    "solution whose labels conflict. To keep only the file's, import it again with “Replace earlier labels”, "
    "or --replace-labels."
)


class ImportRequest(BaseModel):
    name: str
    options: Options
    path: str = ""
    """The file or folder that a command named. A job from a page or the API has an upload instead."""
    more_paths: list[str] = []

    def reader(self, job: Job) -> Reader:
        if (path := uploads.path(job, self.path)) is None:
            raise Refusal(uploads.GONE)
        return self.options.reader(job.project, [path, *map(Path, self.more_paths)])


def parameters(name: str, options: Options, path: str = "", *more_paths: str) -> ImportRequest:
    """Validate the request and return the job's parameters."""
    parse_mapping(options.map)
    return ImportRequest(name=name, options=options, path=path, more_paths=list(more_paths))


def start(job_type: JobType[ImportRequest], member: Membership, upload: Upload, options: Options) -> Job:
    """Queue an import or its preview. While one job imports the upload, asking again gives that job."""
    project = member.project
    with transaction.atomic():
        projects.lock(project)
        under_way = upload.jobs.filter(kind=IMPORT.name, state__in=job_queue.ACTIVE).first()
        request = parameters(upload.name, options)
        return under_way or job_type.enqueue(project, request, member.user, upload=upload)


def start_upload(
    job_type: JobType[ImportRequest], member: Membership, files: File | Sequence[File], options: Options
) -> Job:
    with (
        uploads.bundled([files] if isinstance(files, File) else files) as file,
        uploads.kept(member.project, file) as upload,
    ):
        assert upload
        return start(job_type, member, upload, options)


def _import_file(attempt: Attempt, request: ImportRequest) -> Result:
    reader, options = request.reader(attempt.job), request.options
    with TemporaryFile(dir=settings.HOME) as file:
        rejects = Rejects(file)

        def skip(row: Row, fault: BadRow) -> None:
            rejects.add(row, fault)
            attempt.advance("Checking the file", rejects.count + reader.formats.total())

        reader.skip = skip if options.skip_bad_rows else None
        result = import_entries(
            attempt, reader, request.name, options.labels_by, rejects, replace=options.replace_labels
        )
    explain_if_idle(attempt, result, "this file")
    return result


def explain_if_idle(attempt: Attempt, report: Result, what: str) -> None:
    """If an import changed nothing, have its job say why."""
    if any(report.get(key) for key in CHANGES):
        return
    differs = len(report["notes"]) > report.get("reading_notes", 0)
    cause = f"Nothing in {what} was stored." if differs else f"The project already has everything in {what}."
    attempt.nothing_to_do(" ".join([cause, *report["notes"]]))


def import_entries(
    attempt: Attempt,
    entries: Iterable[Entry],
    name: str,
    labels_by: str = "human",
    rejects: Rejects | None = None,
    credit: str = "",
    replace: bool = False,
) -> dict[str, Any]:
    """Store what `entries` adds to the project, and return the counts."""
    project, name = attempt.job.project, storable(name)[:255]
    if earlier := project.imports.filter(job=attempt.job, name=name, published=True).first():
        return report(earlier)
    with Spool(settings.HOME, project.answer_marker) as spool:
        checked = _Checked(spool)
        checked.read(attempt, entries)
        if rejects and rejects.first and not checked.rows:
            raise Refusal(f"Every row is bad. The first is on {rejects.first}")
        # The lane is ours, so any unpublished import was abandoned.
        unpublished.discard(attempt)
        with attempt.writing():
            origin = Import.objects.create(project=project, job=attempt.job, name=name, credit=credit)
        try:
            _store(attempt, origin, checked, labels_by, replace, rejects)
        except Exception:
            unpublished.discard(attempt)
            raise
    if checked.rows >= LARGE_IMPORT:
        planner.update_statistics(Problem, Solution, Annotation, Score)

    if any(origin.report[key] for key in CHANGES):
        for line in (summary(origin.report), *origin.report["notes"]):
            attempt.log(line)
    grading.grade_pending(attempt)
    stored_scores.measure_disputes(attempt, origin.annotations.all())
    return report(origin)


def report(origin: Import) -> dict[str, Any]:
    return {"import": origin.pk, **origin.report}


def summary(report: dict[str, Any]) -> str:
    return f"Added {counted(report)}."


def counted(report: dict[str, Any]) -> str:
    counts = [(report[key], noun) for key, noun in Stager.ADDED.items()]
    if not any(count for count, _ in counts):
        return "no problems, solutions or labels"
    return "{}, {} and {}".format(*(f"{n:,} {noun}{'' if n == 1 else 's'}" for n, noun in counts))


def rejects_name(origin: Import) -> str:
    return f"{origin.name.partition('.')[0]}-rejects{Path(origin.rejects.name or '').suffix}"


@dataclass
class _Checked:
    """Sound entries, and what they say about each problem, wherever in the file they say it."""

    spool: Spool
    stated: dict[str, StatedProblem] = field(default_factory=dict)
    differing: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    reader: Reader = field(default_factory=lambda: Reader(()))
    """What read the entries. Those that come from no file have an empty one."""

    def read(self, attempt: Attempt, entries: Iterable[Entry]) -> None:
        self.reader = entries if isinstance(entries, Reader) else self.reader
        chunk, size = [], 0
        for entry in entries:
            self.rows += 1
            attempt.advance("Checking the file", self.rows)
            key = digest(entry.problem)
            problem = self.stated.setdefault(key, StatedProblem())
            if entry.answer and problem.answer and entry.answer != problem.answer:
                self.differing[key] += 1
            problem.answer = problem.answer or entry.answer or ""
            problem.reference_solution = problem.reference_solution or entry.reference_solution or ""
            problem.split = problem.split or entry.split
            problem.metadata = problem.metadata or (None if entry.samples else entry.metadata)
            chunk.append((key, entry))
            size += max(1, len(entry.samples))
            if size >= CHUNK:
                self.spool.add(chunk)
                chunk, size = [], 0
        self.spool.add(chunk)


def _store(
    attempt: Attempt,
    origin: Import,
    checked: _Checked,
    labels_by: str,
    replace: bool,
    rejects: Rejects | None,
) -> None:
    with Grader() as grader:
        stager, done = Stager(origin, checked.stated, grader, labels_by, replace), 0
        for chunk, summaries in checked.spool.chunks():
            attempt.advance("Grading and storing", done, checked.rows)
            stager.stage(chunk, summaries, attempt)
            done += len(chunk)
    skipped, reader = rejects.count if rejects else 0, checked.reader
    if rejects and skipped:
        origin.rejects.save(f"rejects/{uuid4().hex}{rejects.suffix}", File(rejects.file), save=False)
    with attempt.writing():
        projects.lock(origin.project)
        publishing = journal.Publishing(origin)
        stager.publish()
        counted = {
            "Bad rows that were skipped": skipped,
            "Problems whose rows give different answers, of which the first is used": len(checked.differing),
            **stager.notes,
            KEEP_STEPS: stager.cut_otherwise if reader.splitter_chosen else 0,
        }
        notes = [f"{what}: {count:,}." for what, count in counted.items() if count]
        if replaceable := stager.counts["replaceable"]:
            notes.append(OFFER_TO_REPLACE.format(replaceable))
        notes += filter(None, [stager.overlong.sentence()])
        read = reader.notes.sentences()
        origin.report = {"rows": checked.rows, "skipped": skipped, **stager.counts, "notes": [*read, *notes]}
        origin.report |= {"files": len(reader.files), "reading_notes": len(read)}
        origin.save()
        if reader.mapping:
            Project.objects.filter(pk=origin.project_id).update(import_mapping=reader.mapping)
        publishing.close(summary(origin.report))


def what_was_imported(job: Job) -> Iterator[str]:
    published = job.project.imports.filter(job=job, published=True).order_by("pk")
    yield from [f"{origin} is imported. {summary(origin.report)}" for origin in published] or [
        "Nothing was imported."
    ]


AFTER_AN_IMPORT = (
    Link("See what comes next", "home"),
    Link("Download the skipped rows ({skipped:,})", "rejects", "import", when="skipped"),
    Link(
        "Import it again, to replace the earlier labels",
        "import",
        when="replaceable",
        query="replace={import}",
    ),
    Link("Import another file", "import"),
    Link("Browse the solutions", "solutions", when="solutions"),
    Link("Undo the import…", "undo-import", "import"),
)
IMPORT = JobType(
    "import",
    "Import",
    ImportRequest,
    _import_file,
    Job.Lane.DATA,
    role=Role.ADMIN,
    form="import",
    kept=what_was_imported,
    links=AFTER_AN_IMPORT,
    result_template="exchange/import_notes.html",
)
