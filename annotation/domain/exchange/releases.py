"""Freezing a named data set, which downloads the same whatever is labelled later."""

import json
import re
import shutil
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO
from uuid import UUID, uuid4
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files import File
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic import BaseModel

from annotation.domain.core import audit, storage
from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.core.moments import Moment, one_moment
from annotation.domain.exchange import empty_exports, exporting, label_filters, release_facts
from annotation.domain.exchange.release_facts import LabelCounts
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import Job, Membership, Project, Release, Role, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Split
from rewardmodel.core.settings import setting
from rewardmodel.core.validation import storable
from rewardmodel.formats import data_card, prm800k, writing
from rewardmodel.formats.data_card import Facts, Part
from rewardmodel.formats.entries import Judged, Record

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,79}", re.ASCII)
LISTED_GENERATORS = 30


class Options(label_filters.Options, frozen=True):
    description: str = setting(
        "",
        "Description",
        "Markdown that opens the data card.",
        max_length=20_000,
        json_schema_extra={"lines": 3},
    )
    credit: str = setting(
        "",
        "Credit",
        "Whose problems and labels these are, one a line. Fetched data sets are credited anyway.",
        max_length=20_000,
        json_schema_extra={"lines": 2},
    )
    license: str | None = setting(
        None, "Licence", "The Hub's name for it, such as mit.", pattern=r"^[a-z0-9.+-]{1,50}$"
    )


def find(project: Project, name: str) -> Release:
    if NAME.fullmatch(name) and (release := project.releases.filter(name=name).first()):
        return release
    raise NotFound(f"{project} has no release {name!r:.80}.")


def file_name(release: Release) -> str:
    return f"{release.project.slug}-{release.name}.zip"


def open_with_audit(release: Release, by: User | None) -> File:
    file = storage.opened(release.file.name or "", f"the release {release}")
    audit.record(release.project, by, audit.Kind.EXPORT, f"Downloaded the release {release}.")
    return file


class ReleaseRequest(BaseModel):
    name: str
    options: Options


def parameters(project: Project, name: str, options: Options) -> ReleaseRequest:
    """Validate the request and return the job's parameters."""
    if not NAME.fullmatch(name):
        raise Refusal(
            "A release's name is up to 80 letters, digits, dots, dashes and underscores, such as v1.0."
        )
    if project.releases.filter(name=name).exists():
        raise Conflict(f"There is already a release {name}, and it never changes. Choose another name.")
    if options.format not in data_card.FEATURES:
        raise Refusal(f"A release is in one of the formats {', '.join(data_card.FEATURES)}.")
    if reason := empty_exports.why_no_labels(project, options):
        raise Refusal(f"The release would be empty. {reason}")
    return ReleaseRequest(name=name, options=options)


def start(member: Membership, name: str, options: Options) -> Job:
    return RELEASE.enqueue(member.project, parameters(member.project, name, options), member.user)


def _freeze(attempt: Attempt, request: ReleaseRequest) -> Result:
    release = Release.objects.filter(job=attempt.job).first() or _new_release(attempt, request)
    return {"release": release.name, "records": release.records, "sha256": release.sha256}


def _new_release(attempt: Attempt, request: ReleaseRequest) -> Release:
    project, name, options = attempt.job.project, request.name, request.options
    parameters(project, name, options)
    release = Release(project=project, job=attempt.job, name=name, format=options.format)
    with TemporaryFile(dir=settings.HOME) as file:
        with one_moment() as moment, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as archive:
            parts, counts = _write_splits(attempt, moment, archive, options)
            attempt.advance("Writing the data card")
            with moment.reading():
                release.card = storable(data_card.data_card(_facts(release, options, parts, counts)))
            archive.writestr("README.md", release.card)
            archive.writestr("SHA256SUMS", "".join(f"{part.sha256}  {part.path}\n" for part in parts))
        release.size, release.records = file.tell(), {part.split: part.records for part in parts}
        release.sha256 = storage.sha256(file)
        release.file.save(f"releases/{uuid4().hex}.zip", File(file), save=False)
    with attempt.writing():
        release.save()
        audit.record(project, attempt.job.created_by, audit.Kind.EXPORT, f"Froze the release {name}.")
    by_split = ", ".join(f"{count:,} in {split}" for split, count in release.records.items())
    attempt.log(f"Froze {name}. Records: {by_split}.")
    return release


def _write_splits(
    attempt: Attempt, moment: Moment, archive: ZipFile, options: Options
) -> tuple[list[Part], LabelCounts]:
    project, counts = attempt.job.project, LabelCounts()
    selected = label_filters.selected(project, options)
    with moment.reading():
        total, done = sum(part.count() for part in selected), 0
    records: Counter[str] = Counter()
    problems: dict[str, set[int]] = defaultdict(set)
    with ExitStack() as stack:
        files: dict[str, IO[bytes]] = {
            s.value: stack.enter_context(TemporaryFile(dir=settings.HOME)) for s in Split
        }
        for rows in moment.stream(exporting.label_rows(selected, options.resolved, release_facts.COLUMNS)):
            entry, sample, labels = exporting.judged(rows)
            judged = Judged(entry, sample, [_under_a_pseudonym(record, project) for record in labels])
            if lines := list(writing.records(options.format, [judged], options.neutral)):
                split = str(entry.split)
                files[split].writelines(line.encode() for line in lines)
                records[split] += len(lines)
                problems[split].add(hash(entry.problem))
                counts.add(rows[0])
            done += len(labels)
            attempt.advance("Writing the files", done, total)
        if not records:
            raise Refusal(
                f"None of the labels can be written as {options.format}, so the release would be empty."
            )
        parts = [
            Part(split, records[split], len(problems[split]), storage.sha256(file))
            for split, file in files.items()
            if records[split] or split != Split.VALIDATION
        ]
        for part in parts:
            attempt.advance(f"Packing {part.path}")
            files[part.split].seek(0)
            with archive.open(part.path, "w", force_zip64=True) as packed:
                shutil.copyfileobj(files[part.split], packed)
    return parts, counts


def _under_a_pseudonym(record: Record, project: Project) -> Record:
    """Replace the labeler's name, which an imported record may state outright, with a pseudonym."""
    if not record.labeler or prm800k.is_pseudonym(record.labeler):
        return record
    if record.more["method"] == AutolabelMethod.JUDGE:
        # Under a pseudonym, a judge would pass for a person.
        marked = {"labeler": prm800k.nameless("model", AutolabelMethod.JUDGE)}
        return replace(record, header=json.dumps(json.loads(record.header) | marked))
    keyed = salted_hmac("labeler", record.labeler, secret=project.salt.bytes)
    pseudonym = str(UUID(bytes=keyed.digest()[:16], version=4))
    return replace(
        record, labeler=pseudonym, header=json.dumps(json.loads(record.header) | {"labeler": pseudonym})
    )


def _facts(release: Release, options: Options, parts: list[Part], counts: LabelCounts) -> Facts:
    project = release.project
    return Facts(
        title=f"{project} {release.name}",
        made_on=timezone.localdate(),
        format=options.format,
        description=options.description,
        license=options.license,
        # A labeler's name is not for the card.
        choices=list(options.but(labeler=options.labeler and "one of them").in_words()),
        parts=parts,
        ratings=counts.ratings,
        labelers=len(counts.labelers),
        quality_control=counts.quality_control,
        suggested=counts.suggested,
        accepted=counts.about_accepted(project),
        agreement=release_facts.agreement_before_rulings(project, options),
        sources=[(*source, count) for source, count in counts.sources.most_common()],
        generators=dict(counts.generators.most_common(LISTED_GENERATORS)),
        credits=[*filter(None, map(str.strip, options.credit.splitlines())), *counts.credits(project)],
    )


RELEASE = JobType(
    "release",
    "Freeze the release",
    ReleaseRequest,
    _freeze,
    Job.Lane.DATA,
    role=Role.ADMIN,
    form="releases",
    kept="No release was made, and its name is still free.",
    links=(Link("See the release", "release", "release"),),
)
