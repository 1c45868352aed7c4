"""Labels made by machines. They are kept apart from people's, and teach a model only on request."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings as site
from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.core import generators
from annotation.domain.corpus import annotations, availability, corpus
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.judging import asking, judges
from annotation.domain.learning import registry, score_sources, scoring
from annotation.models import Annotation, Job, Membership, Project, Rubric, Solution, User
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.core.settings import Settings, setting
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.labelers import Ratings, Subject, arithmetic, rollouts, teacher
from rewardmodel.labelers.code import Sandbox
from rewardmodel.labelers.judge import MAX_VOTES, JudgeSettings
from rewardmodel.labelers.rollouts import ROLLOUTS
from rewardmodel.labels.labels import label_from_ratings

MAX_ROLLOUTS = 256
# Labels are stored after this many solutions, so that a stopped job loses few of the calls it paid for.
CHUNKS = {AutolabelMethod.ROLLOUTS: 16, AutolabelMethod.CODE: 4}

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
    judge: str | None = setting(None, "Judge", "Its name. Default: that of the generator's model.")
    votes: int | None = setting(None, "Votes", "Default: as the judge has it.", ge=1, le=MAX_VOTES)
    rollouts: int = setting(ROLLOUTS, "Rollouts from each prefix", "", ge=1, le=MAX_ROLLOUTS)
    limit: int | None = setting(None, "At most this many solutions", "Default: all.", ge=1, le=10**9)
    labelled_only: bool = setting(
        False, "Only what people have labelled", "To see how far the method can be trusted."
    )


def judge_settings(project: Project, name: str | None, given: dict[str, Any]) -> JudgeSettings:
    """The given settings over the judge's own or, for a new judge, over the generator's that last sampled."""
    own = judges.settings_of(project, name or given.get("generator_model") or "")
    if own is None and "generator_model" not in given:
        if not project.generator:
            raise Refusal(
                "This judge has no model to call. Name one, as with --generator-model and --generator-url."
            )
        # The generator's instruction and examples are for solving problems, and not for judging.
        sampler = generators.of(project).model_dump(exclude={"instruction", "examples"})
        own = judges.settings_of(project, name or sampler["generator_model"]) or JudgeSettings(**sampler)
    if "generator_model" in given and own and own.generator_model != given["generator_model"]:
        given = {"generator_url": None} | given
    return JudgeSettings(**(own.model_dump() if own else {}) | given)


def _saved_judge(project: Project, settings: AutolabelSettings, by: User | None) -> Rubric:
    """Add or update the judge that these settings describe, and return its version in force."""
    given = settings.generator.model_dump(exclude_defaults=True) if settings.generator else {}
    given |= {"votes": settings.votes} if settings.votes else {}
    return judges.save(project, settings.judge or "", judge_settings(project, settings.judge, given), by)


def checked(project: Project, settings: AutolabelSettings, by: User | None = None) -> AutolabelSettings:
    """Validate the settings, and return them with the teacher, judge or generator that the method needs."""
    teacher, generator, judge = None, None, None
    if settings.method is AutolabelMethod.TEACHER:
        teacher = registry.require_teacher(registry.find(project, settings.teacher)).pk
    elif settings.method is AutolabelMethod.JUDGE:
        judge = _saved_judge(project, settings, by).judge.name
    elif settings.method is AutolabelMethod.ROLLOUTS:
        generator = settings.generator or generators.of(project)
        generators.require_allowed(project, generator)
    elif settings.method is AutolabelMethod.CODE and not site.SANDBOX:
        raise Refusal("Code is not run unless the operator names a sandbox in STEPMARK_SANDBOX.")
    return settings.but(teacher=teacher, generator=generator, judge=judge, votes=None)


def start(member: Membership, settings: AutolabelSettings) -> Job:
    return AUTOLABEL.enqueue(member.project, checked(member.project, settings, member.user), member.user)


def _lane(project: Project, settings: AutolabelSettings) -> Job.Lane:
    if settings.teacher:
        return score_sources.of(registry.find(project, settings.teacher)).lane
    generator = judges.settings_of(project, settings.judge) if settings.judge else settings.generator
    return generators.lane(generator) if generator else Job.Lane.SERVER


def _model_name(project: Project, settings: AutolabelSettings) -> str:
    if settings.teacher:
        return str(registry.find(project, settings.teacher))
    return settings.generator.generator_model if settings.generator else ""


def _waiting(project: Project, settings: AutolabelSettings, rubric: Rubric | None) -> QuerySet[Solution]:
    done = annotations.current(project).filter(
        method=settings.method, model_name=_model_name(project, settings), solution=OuterRef("pk")
    )
    solutions = availability.labelable(project)
    solutions = asking.waiting(rubric, solutions) if rubric else solutions.filter(~Exists(done))
    if settings.labelled_only:
        by_people = annotations.usable(project).filter(source=Annotation.Source.HUMAN)
        solutions = solutions.filter(pk__in=by_people.values("solution"))
    if settings.method == AutolabelMethod.ROLLOUTS:
        solutions = solutions.exclude(problem__answer="").filter(messages__isnull=True)
    if settings.method == AutolabelMethod.CODE:
        solutions = solutions.filter(steps__icontains="```py")
    return solutions.order_by("pk")


def _why_none_waits(settings: AutolabelSettings) -> str:
    needs = {AutolabelMethod.ROLLOUTS: " with a reference answer", AutolabelMethod.CODE: " with Python code"}
    scope = " that people have labelled" if settings.labelled_only else ""
    cause = f"There is no solution{needs.get(settings.method, '')}{scope} that this method has yet to label."
    if settings.method == AutolabelMethod.ROLLOUTS:
        return f"{cause} Rollouts cannot continue a conversation, which would take its tools and its user."
    return cause


def _autolabel(attempt: Attempt, settings: AutolabelSettings) -> Result:
    """Label the solutions that this method and model have not, replacing its own earlier labels."""
    project, method, rubric = attempt.job.project, settings.method, None
    if method is AutolabelMethod.JUDGE:
        # A job that the first release queued names no judge yet.
        with attempt.writing():
            rubric = _saved_judge(project, settings, attempt.job.created_by)
    waiting = _waiting(project, settings, rubric)
    if settings.limit and (last := waiting.values_list("pk", flat=True)[settings.limit - 1 :].first()):
        waiting = waiting.filter(pk__lte=last)
    total, seen = waiting.count(), 0
    counts = {"labelled": 0, "errors": 0, "undecided": 0}
    if not total:
        attempt.nothing_to_do(_why_none_waits(settings))
        return counts | {"skipped": 0}
    if rubric:
        return _by_a_judge(attempt, rubric, waiting, total)
    refusals: list[str] = []
    made_by = {
        "project": project,
        "source": Annotation.Source.MODEL,
        "method": method,
        "model_name": _model_name(project, settings),
    }
    with _labeler(attempt, settings, waiting, refusals) as labeler:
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
                digests = corpus.lock_steps(label.solution_id for label in labels)
                labels = [row for row in labels if digests[row.solution_id] == row.solution.steps_digest]
                Annotation.objects.filter(method=method, solution__in=digests).update(superseded=True)
                Annotation.objects.bulk_create(labels)
            counts["labelled"] += len(labels)
            counts["errors"] += sum(label.first_error is not None for label in labels)
            counts["undecided"] += sum(not label.label.finished for label in labels)
    if refusals and not counts["labelled"]:
        raise Refusal(f"No label was made, as the server refused the rollouts. {refusals[-1]}")
    attempt.log(
        f"Labels by {method}: {counts['labelled']:,}. With an error: {counts['errors']:,}. "
        f"Undecided: {counts['undecided']:,}."
    )
    if skipped := total - counts["labelled"]:
        cause = "the server refused" if refusals else "they have no step scores"
        attempt.log(" ".join([f"Without a label, since {cause}: {skipped:,}.", *refusals[-1:]]))
    return counts | {"skipped": skipped}


def _by_a_judge(attempt: Attempt, rubric: Rubric, waiting: QuerySet[Solution], total: int) -> Result:
    tally, judge = asking.ask(attempt, rubric, waiting), rubric.judge
    if tally.labelled:
        attempt.log(
            f"Labels by the judge {judge}, {rubric}: {tally.labelled:,}. With an error: {tally.errors:,}."
        )
        for line in tally.in_words():
            attempt.log(line)
    else:
        attempt.nothing_to_do(" ".join([f"{judge} gave no verdict.", *tally.in_words()]))
    counts = {
        "labelled": tally.labelled,
        "errors": tally.errors,
        "undecided": 0,
        "skipped": total - tally.labelled,
    }
    return counts | {"judge": judge.name, "judge_id": judge.pk}


@contextmanager
def _labeler(
    attempt: Attempt, settings: AutolabelSettings, waiting: QuerySet[Solution], refusals: list[str]
) -> Iterator[Labeler]:
    """Open the method's labeler. It adds to `refusals` each message with which a server refuses."""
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
        generator = generators.start(project, decoding, log=attempt.log)
        with Grader() as grader:
            yield lambda chunk: rollouts.label(
                subjects(chunk),
                generator,
                decoding,
                grader,
                settings.rollouts,
                project.answer_marker,
                refusals.append,
            )


AUTOLABEL = JobType(
    "autolabel",
    "Label by machine",
    AutolabelSettings,
    _autolabel,
    _lane,
    form="machines",
    kept="The labels that were made are kept, so another run goes on from there.",
    links=(
        Link("Compare them with people's", "machines", when="labelled", unless="judge_id"),
        Link("Compare it with people", "judge", "judge_id"),
        Link("Browse its labels", "labels", when="labelled", query="source=model"),
    ),
)
