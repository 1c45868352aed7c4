"""How far each method of labeling by machine agrees with people. Judges have `judging/comparison.py`."""

from typing import Any

from django.db.models import Q

from annotation.domain.corpus import annotations
from annotation.domain.learning import registry
from annotation.models import Annotation, Project
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.labels.agreement import machine_agreement


def against_people(project: Project) -> list[dict[str, Any]]:
    """For each method but the judges, compare them with people's verdicts on the same solutions.

    A row counts the solutions that were left out to keep it fair: under `trained_on` those to problems that
    the teacher may have been trained on, and under `model_selected` the others that a model picked.
    """
    people = annotations.verdicts(project).filter(source=Annotation.Source.HUMAN)
    unbiased = annotations.exclude_model_selected(people)
    seen_in_training = Q(
        method=AutolabelMethod.TEACHER,
        model_name__in=[str(model) for model in registry.trained(project)],
        solution__problem__trained_on=True,
    )
    rows = []
    for method in (method for method in AutolabelMethod if method is not AutolabelMethod.JUDGE):
        made = annotations.current(project).filter(source=Annotation.Source.MODEL, method=method)
        if total := made.count():
            shared = made.filter(solution__in=people.values("solution"))
            unseen = shared.exclude(seen_in_training)
            truth = dict(
                unbiased.filter(solution__in=made.values("solution")).values_list("solution", "first_error")
            )
            machines = list(unseen.values_list("solution", "has_verdict", "first_error"))
            verdicts = [(decided, error, truth[pk]) for pk, decided, error in machines if pk in truth]
            left_out = {
                "trained_on": shared.filter(seen_in_training).count(),
                "model_selected": len(machines) - len(verdicts),
            }
            rows.append({"method": method, "labels": total, **left_out, **vars(machine_agreement(verdicts))})
    return rows
