"""Downloading a public data set, and importing it."""

from collections import Counter

from django.conf import settings
from pydantic import BaseModel

from annotation.domain.exchange import importing
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Result
from annotation.models import Job, Membership, Role
from rewardmodel.formats import published


class FetchRequest(BaseModel):
    name: str


def parameters(name: str) -> FetchRequest:
    return FetchRequest(name=published.name_of(name))


def start(member: Membership, name: str) -> Job:
    return FETCH.enqueue(member.project, parameters(name), member.user)


def _fetch(attempt: Attempt, request: FetchRequest) -> Result:
    """Download every file of the data set, and only then import each."""
    data_set = published.DATA_SETS[request.name]
    paths = published.download(data_set, settings.HOME / "downloads", settings.DATA_MIRROR, attempt)
    totals: Counter[str] = Counter()
    notes = []
    for file, path in zip(data_set.files, paths, strict=True):
        attempt.log(f"{file.name}, into {file.split}:")
        reader = importing.Options(split=file.split).reader(attempt.job.project, path)
        report = importing.import_entries(attempt, reader, file.name, credit=data_set.credit)
        totals.update({key: report.get(key, 0) for key in ("rows", "reading_notes", *importing.CHANGES)})
        notes += report["notes"]
    result = {**totals, "files": [file.name for file in data_set.files], "notes": notes}
    importing.explain_if_idle(attempt, result, request.name)
    return result


FETCH = JobType(
    "fetch",
    "Fetch",
    FetchRequest,
    _fetch,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept=importing.what_was_imported,
    links=importing.AFTER_AN_IMPORT,
    result_template=importing.IMPORT.result_template,
)
