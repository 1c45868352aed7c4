"""Where a project's loop stands, and what to do next."""

from dataclasses import dataclass
from enum import StrEnum

from django.db.models import Count

from annotation.domain.corpus import annotations, grading
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches
from annotation.domain.learning import registry, training
from annotation.models import Annotation, Problem, Project, Slot, Solution

MANY = 10_000


class Step(StrEnum):
    IMPORT = "import"
    SAMPLE = "sample"
    BATCH = "batch"
    LABEL = "label"
    RETRAIN = "retrain"
    WAIT = "wait"
    EXPORT = "export"


@dataclass(frozen=True)
class Status:
    project: str
    problems: int
    solutions: int
    annotations: int
    open_tasks: int
    pool: int
    """Solutions that the next batch can pick from."""
    splits: dict[str, int]
    grades: dict[str, int]
    sources: dict[str, int]
    generation: int
    models: int
    promoted_model: int | None
    new_labels: int
    """Usable labels on train problems that the newest PRM has not seen, counted up to `MANY`."""
    next_step: Step
    loop: bool
    loop_note: str


def open_tasks(project: Project) -> int:
    return project.slots.filter(state=Slot.State.OPEN).values("task").distinct().count()


def status(project: Project) -> Status:
    splits = dict(Problem.objects.of(project).values_list("split").annotate(rows=Count("*")))
    grades = dict(Solution.objects.of(project).values_list("grade").annotate(rows=Count("*")))
    sources = dict(annotations.current(project).values_list("source").annotate(rows=Count("*")))
    waiting, pool = open_tasks(project), batches.pool(project).count()
    new_labels = training.new_labels(project)[:MANY].count()

    if waiting:
        step = Step.LABEL
    elif project.loop_since or job_queue.running(project).exclude(kind=grading.GRADE.name).exists():
        step = Step.WAIT
    elif new_labels:
        step = Step.RETRAIN
    elif pool:
        step = Step.BATCH
    elif sources.get(Annotation.Source.HUMAN):
        step = Step.EXPORT
    else:
        step = Step.SAMPLE if splits and not grades else Step.IMPORT
    return Status(
        project=project.slug,
        problems=sum(splits.values()),
        solutions=sum(grades.values()),
        annotations=sum(sources.values()),
        open_tasks=waiting,
        pool=pool,
        splits=splits,
        grades=grades,
        sources=sources,
        generation=project.batches.count(),
        models=registry.runnable(project).count(),
        promoted_model=project.promoted_model_id,
        new_labels=new_labels,
        next_step=step,
        loop=bool(project.loop_since),
        loop_note=project.loop_note,
    )
