"""Labels made by machines. They are kept apart from people's, and teach a model only on request."""

from typing import Any

from django.db.models import Exists, OuterRef

from annotation.domain import annotations, jobs, registry, scoring
from annotation.domain.jobs import Attempt
from annotation.models import Annotation, Job, Membership, ModelVersion, Solution
from annotation.models.fields import in_chunks
from rewardmodel.errors import Refusal
from rewardmodel.labelers import teacher
from rewardmodel.labels import label_from_ratings
from rewardmodel.records import Way


def parameters(model: ModelVersion) -> dict[str, Any]:
    if not model.rates_steps:
        raise Refusal(f"A teacher has to rate steps, and {model} is an ORM.")
    return {"way": Way.TEACHER, "model": model.pk}


def start(member: Membership, model: ModelVersion) -> Job:
    return jobs.enqueue(member.project, Job.Kind.AUTOLABEL, Job.Lane.MODEL, parameters(model), member.user)


def autolabel(attempt: Attempt) -> dict[str, Any]:
    """Label what this teacher has not. Its labels replace an earlier teacher's."""
    project = attempt.job.project
    model = registry.find(project, attempt.job.parameters["model"])
    taught = annotations.current(project).filter(way=Way.TEACHER)
    waiting = Solution.objects.of(project).filter(
        ~Exists(taught.filter(teacher=model, solution=OuterRef("pk"))), duplicate_of=None
    )
    scoring.score(attempt, model, waiting, "Scoring")
    scores = model.scores.filter(solution__in=waiting).exclude(step_scores=None).select_related("solution")
    done, errors, total = 0, 0, scores.count()
    for chunk in in_chunks(scores):
        attempt.advance("Labeling", done, total)
        labels = []
        for score in chunk:
            label, mode = label_from_ratings(score.solution.steps, teacher.ratings(score.step_scores))
            made_by = {"source": Annotation.Source.MODEL, "way": Way.TEACHER, "teacher": model}
            labels.append(
                annotations.build(label, project=project, solution=score.solution, mode=mode, **made_by)
            )
        with attempt.writing():
            taught.filter(solution__in=[score.solution for score in chunk]).update(superseded=True)
            Annotation.objects.bulk_create(labels)
        done, errors = done + len(labels), errors + sum(label.first_error is not None for label in labels)
    attempt.log(f"Solutions labelled by {model}: {done:,}. Of these it found an error in {errors:,}.")
    return {"labelled": done, "errors": errors}
