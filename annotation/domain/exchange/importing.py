"""Bringing a file into a project, whole or not at all.

The whole file is checked, and what it comes to is set aside on disk. Only then is it written, in short
transactions, since one long one would hold SQLite's only write lock against the labelers.
"""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from uuid import uuid4

from django.conf import settings
from django.core.files import File
from django.db import transaction
from pydantic import BaseModel

from annotation.domain.core import projects, uploads
from annotation.domain.corpus import grading, stored_scores
from annotation.domain.exchange.staging import Stager, StatedProblem
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import (
    Annotation,
    Import,
    Job,
    Membership,
    ModelVersion,
    Problem,
    Project,
    Role,
    Solution,
    Upload,
)
from annotation.models.fields import in_chunks
from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.core.records import AutolabelMethod, Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import digest, storable
from rewardmodel.formats.containers.rows import Row
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.keys import parse_mapping
from rewardmodel.formats.reading import Format, Reader
from rewardmodel.formats.rejects import Rejects
from rewardmodel.grading import Grader

CHUNK = 400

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
    map: tuple[str, ...] = setting((), "Renamed keys", "THEIRS=OURS, once for each key.", max_length=100)

    def reader(self, project: Project, path: Path) -> Reader:
        return Reader(path, project.splitter, self.format, parse_mapping(self.map), self.split)


class ImportRequest(BaseModel):
    name: str
    options: Options
    path: str = ""
    """The file that a command named. A job from a page or the API has an upload instead."""

    def reader(self, job: Job) -> Reader:
        if (path := uploads.path(job, self.path)) is None:
            raise Refusal(uploads.GONE)
        return self.options.reader(job.project, path)


def parameters(name: str, options: Options, path: str = "") -> ImportRequest:
    """Validate the request and return the job's parameters."""
    parse_mapping(options.map)
    return ImportRequest(name=name, options=options, path=path)


def start(job_type: JobType[ImportRequest], member: Membership, upload: Upload, options: Options) -> Job:
    """Queue an import or its preview. While one job imports the upload, asking again gives that job."""
    project = member.project
    with transaction.atomic():
        projects.lock(project)
        under_way = upload.jobs.filter(kind=IMPORT.name, state__in=job_queue.ACTIVE).first()
        request = parameters(upload.name, options)
        return under_way or job_type.enqueue(project, request, member.user, upload=upload)


def start_upload(job_type: JobType[ImportRequest], member: Membership, file: File, options: Options) -> Job:
    with uploads.kept(member.project, file) as upload:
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
        return import_entries(attempt, reader, request.name, options.labels_by, rejects)


def import_entries(
    attempt: Attempt,
    entries: Iterable[Entry],
    name: str,
    labels_by: str = "human",
    rejects: Rejects | None = None,
    credit: str = "",
) -> dict[str, Any]:
    """Store what `entries` adds to the project. Returns the counts."""
    project, name = attempt.job.project, storable(name)[:255]
    if earlier := project.imports.filter(job=attempt.job, name=name, published=True).first():
        return report(earlier)
    with TemporaryFile(dir=settings.HOME) as spool:
        checked = _Checked(spool)
        checked.read(attempt, entries)
        if rejects and rejects.first and not checked.rows:
            raise Refusal(f"Every row is bad. The first is on {rejects.first}")
        # The lane is ours, so any unpublished import was abandoned.
        discard_unpublished(attempt)
        with attempt.writing():
            origin = Import.objects.create(project=project, job=attempt.job, name=name, credit=credit)
        try:
            _store(attempt, origin, checked, labels_by, rejects)
        except Exception:
            discard_unpublished(attempt)
            raise

    for line in (summary(origin.report), *origin.report["notes"]):
        attempt.log(line)
    grading.grade_pending(attempt)
    stored_scores.measure_disputes(attempt, origin.annotations.all())
    return report(origin)


def report(origin: Import) -> dict[str, Any]:
    return {"import": origin.pk, **origin.report}


def summary(report: dict[str, Any]) -> str:
    counts = [(report[key], noun) for key, noun in Stager.ADDED.items()]
    if not any(count for count, _ in counts):
        return "Added no problems, solutions or labels: they were all here already."
    return "Added {}, {} and {}.".format(*(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts))


def rejects_name(origin: Import) -> str:
    return f"{origin.name.partition('.')[0]}-rejects{Path(origin.rejects.name or '').suffix}"


@dataclass
class _Checked:
    """Sound entries, and what they say about each problem, wherever in the file they say it."""

    spool: IO[bytes]
    stated: dict[str, StatedProblem] = field(default_factory=dict)
    differing: Counter[str] = field(default_factory=Counter)
    rows: int = 0

    def read(self, attempt: Attempt, entries: Iterable[Entry]) -> None:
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
                pickle.dump(chunk, self.spool)
                chunk, size = [], 0
        pickle.dump(chunk, self.spool)

    def chunks(self) -> Iterator[list[tuple[str, Entry]]]:
        end = self.spool.tell()
        self.spool.seek(0)
        while self.spool.tell() < end:
            yield pickle.load(self.spool)


def _store(
    attempt: Attempt, origin: Import, checked: _Checked, labels_by: str, rejects: Rejects | None
) -> None:
    with Grader() as grader:
        stager, done = Stager(origin, checked.stated, grader, labels_by), 0
        for chunk in checked.chunks():
            attempt.advance("Grading and storing", done, checked.rows)
            stager.stage(chunk, attempt)
            done += len(chunk)
    skipped = rejects.count if rejects else 0
    if rejects and skipped:
        origin.rejects.save(f"rejects/{uuid4().hex}{rejects.suffix}", File(rejects.file), save=False)
    notes = {
        "Bad rows that were skipped": skipped,
        "Problems whose rows give different answers, of which the first is used": len(checked.differing),
        **stager.kept,
    }
    origin.report = {
        "rows": checked.rows,
        "skipped": skipped,
        **stager.counts,
        "notes": [f"{what}: {count:,}." for what, count in notes.items() if count],
    }
    with attempt.writing():
        stager.complete()
        origin.published = True
        origin.save()


def discard_unpublished(attempt: Attempt) -> None:
    """Delete the rows of unfinished imports. Only a job in the project's data lane may call this."""
    project = attempt.job.project
    for origin in list(project.imports.filter(published=False)):
        for table in (Annotation, Solution, Problem):
            # Newest first, since duplicates point at earlier rows.
            for chunk in in_chunks(table._default_manager.filter(origin=origin).order_by("-pk")):
                with attempt.writing():
                    rows = table._default_manager.filter(pk__in=[row.pk for row in chunk])
                    if table is Solution:
                        rows.update(duplicate_of=None)
                    rows.delete()
        with attempt.writing():
            origin.rejects.delete(save=False)
            origin.delete()
            unused = project.model_versions.filter(scores=None, batches=None)
            unused.filter(origin=ModelVersion.Origin.IMPORTED).delete()


def what_was_imported(job: Job) -> Iterator[str]:
    published = job.project.imports.filter(job=job, published=True).order_by("pk")
    yield from [f"{origin} is imported. {summary(origin.report)}" for origin in published] or [
        "Nothing was imported."
    ]


AFTER_AN_IMPORT = (
    Link("See what comes next", "home"),
    Link("Download the skipped rows ({skipped:,})", "rejects", "import", when="skipped"),
    Link("Import another file", "import"),
    Link("Browse the solutions", "solutions", when="solutions"),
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
)
