"""Judges' verdicts that a batch shows its labelers, and what showing them does to the labels."""

import random
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from django.db.models import QuerySet

from annotation.domain.corpus import annotations, verdicts
from annotation.models import Annotation, Batch, Task
from rewardmodel.evaluation.intervals import share_interval
from rewardmodel.selection.picks import Reason

# The end of the judge's reply, which is where it sums up.
REASONS_SHOWN = 1500


class Suggestion(NamedTuple):
    first_error: int | None
    reasons: str


def shown(task: Task) -> Suggestion | None:
    return Suggestion(*task.suggestion) if task.shows_suggestion else None


def available(batch: Batch) -> QuerySet[Annotation]:
    """The verdicts that the batch can show."""
    return verdicts.of(batch.project, _names(batch))


def _names(batch: Batch) -> list[str]:
    return verdicts.judges_behind(batch.suggester) if batch.suggester else []


def freeze(batch: Batch, tasks: Sequence[Task]) -> None:
    """Copy the verdict on each task's solution into the task, and draw the tasks that stay blind."""
    if not batch.suggester_id:
        return
    names = _names(batch)
    cast = verdicts.ballots(
        verdicts.of(batch.project, names).filter(solution__in=[t.solution_id for t in tasks])
    )
    labels = Annotation.objects.filter(
        pk__in=[ballot.label for one in cast.values() for ballot in one.values()]
    )
    reasons = dict(labels.values_list("pk", "comment"))
    for task in tasks:
        if ballots := cast.get(task.solution_id):
            error = verdicts.combined(ballots, names).first_error
            said = next((reasons[b.label] for b in ballots.values() if b.first_error == error), "")
            task.suggestion = Suggestion(
                error, said if len(said) <= REASONS_SHOWN else f"…{said[-REASONS_SHOWN:]}"
            )
            is_blind = random.Random(f"blind:{batch.seed}:{task.solution_id}").random() < batch.blind_share
            # Validation picks are there to measure models, which a label made with a suggestion cannot.
            task.shows_suggestion = not is_blind and task.reason != Reason.VALIDATION


def effect(batch: Batch) -> list[dict[str, Any]]:
    """Compare the batch's labels that were made with a suggestion with its blind ones, if it has any."""
    labels = annotations.current(batch.project).filter(
        annotations.HAS_VERDICT, lease__task__batch=batch, kind=Annotation.Kind.WORK
    )
    labels = labels.exclude(lease__task__suggestion=None).exclude(lease__task__reason=Reason.VALIDATION)
    rows = list(labels.values_list("suggested", "seconds", "first_error", "lease__task__suggestion"))
    arms = []
    for name, suggested in (("With the suggestion", True), ("Blind", False)) if batch.suggester_id else ():
        seconds = [row[1] for row in rows if row[0] == suggested]
        agrees = [error == theirs[0] for was, _, error, theirs in rows if was == suggested and theirs]
        arms.append(
            {
                "name": name,
                "labels": len(agrees),
                "seconds": median(seconds) if seconds else None,
                "agreement": sum(agrees) / len(agrees) if agrees else None,
                "interval": share_interval([(agreed, 1) for agreed in agrees]),
            }
        )
    return arms
