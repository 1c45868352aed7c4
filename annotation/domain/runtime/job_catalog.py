"""Every kind of job that the domain declares, and what a member may do with a job."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from annotation import domain
from annotation.domain.core import permissions, projects
from annotation.domain.core.errors import Conflict, Forbidden
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_types import JobType
from annotation.models import Job, Membership


def _declarations() -> Iterator[JobType[Any]]:
    """Find the declarations by their names, so that there is no list to keep up."""
    modules = pkgutil.walk_packages(domain.__path__, f"{domain.__name__}.")
    constants = (value for module in modules for value in vars(import_module(module.name)).values())
    return (value for value in constants if isinstance(value, JobType))


@cache
def job_types() -> dict[str, JobType[Any]]:
    return {job_type.name: job_type for job_type in _declarations()}


@cache
def _named(kind: str) -> JobType[Any]:
    # A job's process starts sooner if it loads the modules only as far as its own.
    for job_type in _declarations():
        if job_type.name == kind:
            return job_type
    raise KeyError(kind)


def type_of(job: Job) -> JobType[Any]:
    return _named(job.kind)


def may_control(member: Membership, job: Job) -> bool:
    """Whether the member may cancel the job, or run it again."""
    return permissions.has_role(member, type_of(job).role)


def _require_control(member: Membership, job: Job) -> None:
    if not may_control(member, job):
        raise Forbidden("Only an admin can cancel or repeat a job that only an admin can start.")


def cancel(member: Membership, job: Job) -> None:
    _require_control(member, job)
    job_queue.cancel(job)


def can_run_again(job: Job) -> bool:
    """Whether a job can be repeated as it was. A kind that has a form goes through its form instead."""
    return job.unfinished and job.lane != Job.Lane.OPEN and not type_of(job).form


def run_again(member: Membership, job: Job) -> Job:
    _require_control(member, job)
    if not can_run_again(job):
        raise Conflict("Only a job that failed or was cancelled, and has no form, can be run again.")
    job_type = type_of(job)
    if not job_type.in_archive:
        projects.require_not_archived(job.project)
    return job_type.enqueue(job.project, job_type.parameters_of(job), member.user)
