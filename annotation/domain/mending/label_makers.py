"""Changing who made an import's labels: people, a simulation or a machine. What they say stays."""

from django.db.models import Count, QuerySet
from pydantic import BaseModel

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import acceptances, verdicts
from annotation.domain.exchange.import_options import LabelSource
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.mending import label_upkeep
from annotation.domain.mending.undoing import plan
from annotation.models import Annotation, Import, Job, Role, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.core.settings import Settings, setting

_WORDS = {"human": "people", "simulated": "a simulation", "model": "a machine"}


class Change(Settings, frozen=True):
    labels_by: LabelSource = setting(
        ..., "They were made by", "Machines' labels are kept apart from people's."
    )
    only: LabelSource | None = setting(
        None, "Change the labels that are now by", "Needed if the import has labels of several kinds."
    )


class ChangeRequest(BaseModel):
    origin: int
    change: Change


def in_words(maker: str) -> str:
    return _WORDS.get(maker, f"a machine ({maker})")


def _fields(maker: str) -> dict[str, str]:
    is_method = maker in list(AutolabelMethod)
    return {"source": Annotation.Source.MODEL if is_method else maker, "method": maker if is_method else ""}


def changeable(origin: Import) -> QuerySet[Annotation]:
    """A label that a reviewer accepted is the reviewer's word too, and stays as it is."""
    return origin.annotations.exclude(standing=Annotation.Standing.UPHELD)


def makers(origin: Import) -> dict[str, int]:
    """How many of the changeable labels each kind of maker has."""
    counts = changeable(origin).values_list("source", "method").annotate(Count("pk")).order_by("source")
    return {method or source: count for source, method, count in counts}


def _old_maker(origin: Import, change: Change) -> str:
    present = makers(origin)
    if not present:
        raise Conflict(f"{origin} brought no labels that can be changed.")
    if change.only is None and len(present) > 1:
        raise Refusal(f"{origin} has labels by {' and '.join(map(in_words, present))}. Say which to change.")
    return str(change.only or next(iter(present)))


def start(origin: Import, change: Change, by: User) -> Job:
    _old_maker(origin, change)
    return CHANGE_MAKER.enqueue(origin.project, ChangeRequest(origin=origin.pk, change=change), by)


def _change(attempt: Attempt, request: ChangeRequest) -> Result:
    project, new = attempt.job.project, str(request.change.labels_by)
    # An earlier attempt got as far as its commit.
    if attempt.job.result:
        return attempt.job.result
    attempt.advance("Changing the labels")
    with attempt.writing():
        projects.lock_with_members(project)
        origin = plan.find(project, request.origin)
        old = _old_maker(origin, request.change)
        labels = changeable(origin).filter(**_fields(old))
        result = {"import": origin.pk, "labels": 0 if old == new else labels.count()}
        if not result["labels"]:
            attempt.nothing_to_do(f"{origin} has no labels by anyone else than {in_words(new)} to change.")
            return result
        said = f"The labels of {origin} by {in_words(old)} are now by {in_words(new)}: {result['labels']:,}."
        if acceptances.rests_on_import(origin):
            acceptances.withdraw(project, attempt.job.created_by)
            attempt.log(label_upkeep.WITHDRAWS_ACCEPTANCE)
        _set_maker(origin, labels, old, new)
        audit.record(project, attempt.job.created_by, audit.Kind.IMPORT, said)
        attempt.log(said)
        attempt.keep(result)
    return result


def _set_maker(origin: Import, labels: QuerySet[Annotation], old: str, new: str) -> None:
    project, judges = origin.project, label_upkeep.judges_among(labels)
    if _fields(old)["source"] == Annotation.Source.MODEL and new not in list(AutolabelMethod):
        label_upkeep.mark_unseen_by_models(project, labels)
    if new == AutolabelMethod.JUDGE:
        for labeler in list(labels.values_list("labeler", flat=True).distinct()):
            labels.filter(labeler=labeler).update(**_fields(new), model_name=verdicts.imported_name(labeler))
        verdicts.register_judges(project, origin.annotations.all())
    else:
        labels.update(**_fields(new), model_name="")
    label_upkeep.drop_idle_judges(project, judges)


CHANGE_MAKER = JobType(
    "change-label-maker",
    "Change who made an import's labels",
    ChangeRequest,
    _change,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept=lambda job: ["All the labels are changed." if job.result else "Nothing was changed."],
    links=(Link("Back to the import", "imported", "import"),),
)
