"""Downloading a public data set, and importing it."""

from collections import Counter
from typing import Any

from django.conf import settings

from annotation.domain.exchange import importing
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Job, Membership
from rewardmodel.formats import published


def parameters(name: str) -> dict[str, Any]:
    return {"name": published.name_of(name)}


def start(member: Membership, name: str) -> Job:
    return job_queue.enqueue(member.project, Job.Kind.FETCH, Job.Lane.DATA, parameters(name), member.user)


def fetch(attempt: Attempt) -> dict[str, Any]:
    """Nothing is imported until every file is here."""
    data_set = published.DATA_SETS[attempt.job.parameters["name"]]
    paths = published.download(data_set, settings.HOME / "downloads", settings.DATA_MIRROR, attempt)
    totals: Counter[str] = Counter()
    notes = []
    for file, path in zip(data_set.files, paths, strict=True):
        attempt.log(f"{file.name}, into {file.split}:")
        reader = importing.Options(split=file.split).reader(attempt.job.project, path)
        report = importing.import_entries(attempt, reader, file.name, credit=data_set.credit)
        totals.update({key: report[key] for key in ("rows", "problems", "solutions", "annotations")})
        notes += report["notes"]
    return {**totals, "files": [file.name for file in data_set.files], "notes": notes}
