"""Labels made by machines. They are kept apart from people's, and teach a model only on request."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.conf import settings as site
from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.corpus import annotations, availability
from annotation.domain.generation import generators
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.learning import registry, scoring
from annotation.models import Annotation, Job, Membership, ModelVersion, Project, Solution
from annotation.models.fields import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.labelers import Ratings, Subject, arithmetic, judge, rollouts, teacher
from rewardmodel.labelers.code import Sandbox
from rewardmodel.labels.agreement import machine_agreement
from rewardmodel.labels.labels import label_from_ratings

WITH_A_GENERATOR = (AutolabelMethod.ROLLOUTS, AutolabelMethod.JUDGE)
MAX_ROLLOUTS = 256
# Few enough that a stopped job loses little that was paid for.
CHUNKS = {AutolabelMethod.ROLLOUTS: 16, AutolabelMethod.JUDGE: 32, AutolabelMethod.CODE: 4}

# Gives indices into the solutions, each with its ratings or with None for no label.
Labeler = Callable[[list[Solution]], Iterable[tuple[int, Ratings | None]]]


@dataclass(frozen=True)
class Order:
    method: AutolabelMethod
    teacher: ModelVersion | None = None
    generator: GeneratorSettings | None = None
    rollouts: int = rollouts.ROLLOUTS
    limit: int | None = None
    labelled_only: bool = False
    """Only solutions that people have labelled, to see how far the method can be trusted."""


def job_for(project: Project, order: Order) -> tuple[Job.Lane, dict[str, Any]]:
    """The lane and the parameters."""
    if not 1 <= order.rollouts <= MAX_ROLLOUTS or (order.limit is not None and order.limit < 1):
        raise Refusal(f"Rollouts are from 1 to {MAX_ROLLOUTS}, and a limit is at least 1.")
    given = {"way": order.method, "limit": order.limit, "labelled_only": order.labelled_only}
    if order.method is AutolabelMethod.TEACHER:
        model = order.teacher or registry.find(project, None)
        if not model.rates_steps:
            raise Refusal(f"A teacher has to rate steps, and {model} is an ORM.")
        return Job.Lane.MODEL, given | {"model": model.pk, "maker": str(model)}
    if order.method in WITH_A_GENERATOR:
        generator = order.generator or generators.of(project)
        generators.require_allowed(project, generator)
        stated = {"generator": generator.model_dump(mode="json"), "rollouts": order.rollouts}
        return generators.lane(generator), given | stated | {"maker": generator.generator_model}
    if order.method is AutolabelMethod.CODE and not site.SANDBOX:
        raise Refusal("Code is not run unless the operator names a sandbox in STEPMARK_SANDBOX.")
    return Job.Lane.SERVER, given


def start(member: Membership, order: Order) -> Job:
    return job_queue.enqueue(member.project, Job.Kind.AUTOLABEL, *job_for(member.project, order), member.user)


def _waiting(project: Project, given: dict[str, Any]) -> QuerySet[Solution]:
    done = annotations.current(project).filter(method=given["way"], model_name=given.get("maker", ""))
    solutions = availability.labelable(project).filter(~Exists(done.filter(solution=OuterRef("pk"))))
    if given.get("labelled_only"):
        solutions = solutions.filter(pk__in=annotations.usable(project).values("solution"))
    if given["way"] == AutolabelMethod.ROLLOUTS:
        solutions = solutions.exclude(problem__answer="")
    if given["way"] == AutolabelMethod.CODE:
        solutions = solutions.filter(steps__icontains="```py")
    return solutions.order_by("pk")


def autolabel(attempt: Attempt) -> dict[str, Any]:
    """Label what this model has not. Its labels replace an earlier model's by the same method."""
    project, given = attempt.job.project, attempt.job.parameters
    method = AutolabelMethod(given["way"])
    waiting = _waiting(project, given)
    if given.get("limit") and (last := waiting.values_list("pk", flat=True)[given["limit"] - 1 :].first()):
        waiting = waiting.filter(pk__lte=last)
    total, seen = waiting.count(), 0
    counts = {"labelled": 0, "errors": 0, "undecided": 0}
    made_by = {
        "project": project,
        "source": Annotation.Source.MODEL,
        "method": method,
        "model_name": given.get("maker", ""),
    }
    with _labeler(attempt, method, waiting) as labeler:
        for chunk in in_chunks(waiting.select_related("problem"), CHUNKS.get(method, 500)):
            labels = []
            attempt.advance("Labeling", seen, total)
            for index, ratings in labeler(chunk):
                seen += 1
                attempt.advance("Labeling", seen, total)
                if ratings:
                    label, mode = label_from_ratings(chunk[index].steps, ratings)
                    labels.append(annotations.build(label, solution=chunk[index], mode=mode, **made_by))
            with attempt.writing():
                # Some may have been split again in the meantime.
                now = Solution.objects.filter(pk__in=[label.solution_id for label in labels])
                digests = dict(now.select_for_update(no_key=True).values_list("pk", "steps_digest"))
                labels = [row for row in labels if digests[row.solution_id] == row.solution.steps_digest]
                Annotation.objects.filter(method=method, solution__in=digests).update(superseded=True)
                Annotation.objects.bulk_create(labels)
            counts["labelled"] += len(labels)
            counts["errors"] += sum(label.first_error is not None for label in labels)
            counts["undecided"] += sum(not label.label.finished for label in labels)
    attempt.log(
        f"Labels by {method}: {counts['labelled']:,}. With an error: {counts['errors']:,}. "
        f"Undecided: {counts['undecided']:,}."
    )
    if skipped := total - counts["labelled"]:
        cause = "the reply named no step" if method is AutolabelMethod.JUDGE else "they have no step scores"
        attempt.log(f"Without a label, since {cause}: {skipped:,}.")
    return counts | {"skipped": skipped}


@contextmanager
def _labeler(attempt: Attempt, method: AutolabelMethod, waiting: QuerySet[Solution]) -> Iterator[Labeler]:
    project, given = attempt.job.project, attempt.job.parameters

    def each(rate: Callable[[list[str]], Ratings]) -> Labeler:
        return lambda chunk: enumerate(rate(solution.steps) for solution in chunk)

    def subjects(chunk: list[Solution]) -> list[Subject]:
        return [Subject(solution.problem.text, solution.steps, solution.problem.answer) for solution in chunk]

    def taught(chunk: list[Solution]) -> Iterator[tuple[int, Ratings | None]]:
        scores = dict(model.scores.filter(solution__in=chunk).values_list("solution", "step_scores"))
        return enumerate(teacher.ratings(scores.get(solution.pk) or []) for solution in chunk)

    if method is AutolabelMethod.ARITHMETIC:
        yield each(arithmetic.ratings)
    elif method is AutolabelMethod.CODE:
        yield each(Sandbox(site.SANDBOX).ratings)
    elif method is AutolabelMethod.TEACHER:
        model = registry.find(project, given["model"])
        scoring.score(attempt, model, waiting, "Scoring")
        yield taught
    else:
        settings = GeneratorSettings(**given["generator"])
        generator = generators.start(project, settings)
        with Grader() as grader:
            if method is AutolabelMethod.JUDGE:
                yield lambda chunk: judge.label(subjects(chunk), generator, settings.seed)
            else:
                yield lambda chunk: rollouts.label(
                    subjects(chunk), generator, settings, grader, given["rollouts"]
                )


def against_people(project: Project) -> list[dict[str, Any]]:
    """For each method that has labels, how they compare with people's on the same solutions."""
    people = annotations.settled(project).filter(source=Annotation.Source.HUMAN)
    rows = []
    for method in AutolabelMethod:
        made = annotations.current(project).filter(source=Annotation.Source.MODEL, method=method)
        if total := made.count():
            truth = dict(
                people.filter(solution__in=made.values("solution")).values_list("solution", "first_error")
            )
            shared = made.filter(solution__in=people.values("solution"))
            finished = set(shared.filter(annotations.FINISHED).values_list("solution", flat=True))
            verdicts = [
                (pk in finished, error, truth[pk])
                for pk, error in shared.values_list("solution", "first_error")
            ]
            rows.append({"method": method, "labels": total, **vars(machine_agreement(verdicts))})
    return rows
