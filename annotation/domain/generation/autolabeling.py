"""Labels made by machines. They are kept apart from people's, and teach a model only on request."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings as site
from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.domain.corpus import annotations, availability
from annotation.domain.generation import generators
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import registry, score_sources, scoring
from annotation.models import Annotation, Job, Membership, Project, Solution
from annotation.models.fields import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.core.settings import Settings, setting
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.labelers import Ratings, Subject, arithmetic, judge, rollouts, teacher
from rewardmodel.labelers.code import Sandbox
from rewardmodel.labelers.rollouts import ROLLOUTS
from rewardmodel.labels.agreement import machine_agreement
from rewardmodel.labels.labels import label_from_ratings

WITH_A_GENERATOR = (AutolabelMethod.ROLLOUTS, AutolabelMethod.JUDGE)
MAX_ROLLOUTS = 256
# Labels are stored after this many solutions, so that a stopped job loses few of the calls it paid for.
CHUNKS = {AutolabelMethod.ROLLOUTS: 16, AutolabelMethod.JUDGE: 32, AutolabelMethod.CODE: 4}

# A labeler yields the index of each solution with its ratings, or with None where it gives no label.
Labeler = Callable[[list[Solution]], Iterable[tuple[int, Ratings | None]]]


class AutolabelSettings(Settings, frozen=True):
    method: AutolabelMethod = setting(..., "Method", "How the labels are made.")
    teacher: str | int | None = setting(
        None, "Teacher", "A PRM's id, or imported. Default: the promoted model."
    )
    generator: GeneratorSettings | None = setting(
        None, "Generator", "For rollouts and the judge. Default: the one that last sampled."
    )
    rollouts: int = setting(ROLLOUTS, "Rollouts from each prefix", "", ge=1, le=MAX_ROLLOUTS)
    limit: int | None = setting(None, "At most this many solutions", "Default: all.", ge=1, le=10**9)
    labelled_only: bool = setting(
        False, "Only what people have labelled", "To see how far the method can be trusted."
    )


def checked(project: Project, settings: AutolabelSettings) -> AutolabelSettings:
    """Validate the settings, and return them with the teacher or the generator that the method needs."""
    teacher, generator = None, None
    if settings.method is AutolabelMethod.TEACHER:
        teacher = registry.require_teacher(registry.find(project, settings.teacher)).pk
    elif settings.method in WITH_A_GENERATOR:
        generator = settings.generator or generators.of(project)
        generators.require_allowed(project, generator)
    elif settings.method is AutolabelMethod.CODE and not site.SANDBOX:
        raise Refusal("Code is not run unless the operator names a sandbox in STEPMARK_SANDBOX.")
    return settings.but(teacher=teacher, generator=generator)


def start(member: Membership, settings: AutolabelSettings) -> Job:
    return AUTOLABEL.enqueue(member.project, checked(member.project, settings), member.user)


def _lane(project: Project, settings: AutolabelSettings) -> Job.Lane:
    if settings.teacher:
        return score_sources.of(registry.find(project, settings.teacher)).lane
    return generators.lane(settings.generator) if settings.generator else Job.Lane.SERVER


def _model_name(project: Project, settings: AutolabelSettings) -> str:
    if settings.teacher:
        return str(registry.find(project, settings.teacher))
    return settings.generator.generator_model if settings.generator else ""


def _waiting(project: Project, settings: AutolabelSettings) -> QuerySet[Solution]:
    done = annotations.current(project).filter(
        method=settings.method, model_name=_model_name(project, settings)
    )
    solutions = availability.labelable(project).filter(~Exists(done.filter(solution=OuterRef("pk"))))
    if settings.labelled_only:
        by_people = annotations.usable(project).filter(source=Annotation.Source.HUMAN)
        solutions = solutions.filter(pk__in=by_people.values("solution"))
    if settings.method == AutolabelMethod.ROLLOUTS:
        solutions = solutions.exclude(problem__answer="")
    if settings.method == AutolabelMethod.CODE:
        solutions = solutions.filter(steps__icontains="```py")
    return solutions.order_by("pk")


def _why_none_waits(settings: AutolabelSettings) -> str:
    needs = {AutolabelMethod.ROLLOUTS: " with a reference answer", AutolabelMethod.CODE: " with Python code"}
    scope = " that people have labelled" if settings.labelled_only else ""
    return f"There is no solution{needs.get(settings.method, '')}{scope} that this method has yet to label."


def _autolabel(attempt: Attempt, settings: AutolabelSettings) -> Result:
    """Label the solutions that this method and model have not, replacing the method's earlier labels."""
    project, method = attempt.job.project, settings.method
    waiting = _waiting(project, settings)
    if settings.limit and (last := waiting.values_list("pk", flat=True)[settings.limit - 1 :].first()):
        waiting = waiting.filter(pk__lte=last)
    total, seen = waiting.count(), 0
    counts = {"labelled": 0, "errors": 0, "undecided": 0}
    if not total:
        attempt.nothing_to_do(_why_none_waits(settings))
        return counts | {"skipped": 0}
    made_by = {
        "project": project,
        "source": Annotation.Source.MODEL,
        "method": method,
        "model_name": _model_name(project, settings),
    }
    with _labeler(attempt, settings, waiting) as labeler:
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
                # A solution that was split again meanwhile must not get the label of its old steps.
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
def _labeler(attempt: Attempt, settings: AutolabelSettings, waiting: QuerySet[Solution]) -> Iterator[Labeler]:
    project, method = attempt.job.project, settings.method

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
        model = registry.find(project, settings.teacher)
        scoring.score(attempt, model, waiting, "Scoring")
        yield taught
    else:
        decoding = settings.generator or generators.of(project)
        generator = generators.start(project, decoding)
        with Grader() as grader:
            if method is AutolabelMethod.JUDGE:
                yield lambda chunk: judge.label(subjects(chunk), generator, decoding.seed)
            else:
                yield lambda chunk: rollouts.label(
                    subjects(chunk), generator, decoding, grader, settings.rollouts
                )


def against_people(project: Project) -> list[dict[str, Any]]:
    """For each method that has labels, compare them with people's verdicts on the same solutions.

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
    for method in AutolabelMethod:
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


AUTOLABEL = JobType(
    "autolabel",
    "Label by machine",
    AutolabelSettings,
    _autolabel,
    _lane,
    form="machines",
    kept="The labels that were made are kept, so another run goes on from there.",
    links=(
        Link("Compare them with people's", "machines", when="labelled"),
        Link("Browse its labels", "labels", when="labelled", query="source=model"),
    ),
)
