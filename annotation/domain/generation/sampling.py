"""Sampling solutions from a generator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Count, F, QuerySet
from pydantic import BaseModel

from annotation.domain.core import generators
from annotation.domain.corpus import corpus, duplicates, grading
from annotation.domain.jobs import job_queue, shards
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import Job, Problem, Project, Sampling, Solution, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Split
from rewardmodel.core.settings import setting
from rewardmodel.core.validation import MAX_STEPS, digest, storable
from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Reply, Request
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.grading import Grader
from rewardmodel.text.answers import final_answer

SHARD_SAMPLES = 256
MAX_SAMPLES = 10_000


class SamplingSettings(GeneratorSettings, frozen=True):
    """A generator, and what is wanted of it."""

    n: int = setting(
        4,
        "Samples for each problem",
        "A problem is topped up to this many from this generator, so a stopped run goes on where it was.",
        ge=1,
        le=MAX_SAMPLES,
    )
    splits: tuple[Split, ...] = setting((), "Splits", "Default: all.")
    sample_budget: int | None = setting(None, "Budget in samples", "The most that this run adds.", ge=1)
    token_budget: int | None = setting(
        None, "Budget in tokens", "No request starts once replies have used this many.", ge=1
    )

    def generator(self) -> GeneratorSettings:
        return GeneratorSettings(**self.model_dump(include=set(GeneratorSettings.model_fields)))


class _Run(BaseModel):
    sampling: int


def check(project: Project, settings: SamplingSettings) -> None:
    generators.require_allowed(project, settings)
    if not _problems(project, settings).exists():
        raise Refusal("There are no problems to sample for. Import some first.")


def start(project: Project, settings: SamplingSettings, by: User | None, **fields: Any) -> Job:
    check(project, settings)
    return SAMPLE.enqueue(project, settings, by, **fields)


def _problems(project: Project, settings: SamplingSettings) -> QuerySet[Problem]:
    return Problem.objects.of(project).filter(retired=False, split__in=settings.splits or list(Split))


def counts(project: Project, generator: str, problems: Any = None) -> dict[int, int]:
    """How many samples each problem has from a generator."""
    sampled = Solution.objects.filter(project=project, generator=generator).exclude(sampling=None)
    sampled = sampled if problems is None else sampled.filter(problem__in=problems)
    return dict(sampled.values_list("problem").annotate(Count("pk")))


def _sample(attempt: Attempt, settings: SamplingSettings) -> Result:
    job = attempt.job
    with attempt.writing():
        job_queue.dismiss_helpers(job)
        run, _ = job.project.samplings.get_or_create(job=job, defaults={"settings": job.parameters})
    have = counts(job.project, settings.generator_model)
    left = (settings.sample_budget or MAX_SAMPLES**2) - run.solutions.count()
    parts: list[list[Any]] = []
    total = size = 0
    for problem in _problems(job.project, settings).order_by("pk").values_list("pk", flat=True):
        if (wanted := min(settings.n - have.get(problem, 0), left - total)) > 0:
            if not parts or size >= SHARD_SAMPLES:
                parts.append([])
                size = 0
            parts[-1].append([problem, have.get(problem, 0) + wanted])
            total, size = total + wanted, size + wanted
    SAMPLE_SHARDS.share(attempt, _Run(sampling=run.pk), parts, "Sampling", total)

    run.refresh_from_db()
    made = run.solutions.all()
    result = {"sampled": made.count(), "truncated": made.filter(truncated=True).count(), "tokens": run.tokens}
    if total and not result["sampled"] and run.refusal:
        raise Refusal(run.refusal)
    if not result["sampled"]:
        attempt.nothing_to_do(
            f"{settings.generator_model} gave no samples."
            if total
            else f"Every problem has {settings.n:,} samples from {settings.generator_model} already. "
            "Ask for more samples for each problem."
        )
        return result
    # The generator becomes the project's only now, when it is known to work.
    with attempt.writing():
        Project.objects.filter(pk=job.project_id).update(
            generator=settings.generator().model_dump(mode="json")
        )
    if run.refusal:
        attempt.log(f"Some problems were passed over. {run.refusal}")
    grades = dict(made.values_list("grade").annotate(Count("pk")))
    attempt.log(
        "Solutions sampled: {sampled:,}, of which truncated: {truncated:,}. Tokens: {tokens:,}.".format(
            **result
        )
    )
    if grades:
        attempt.log(
            "Final answers: " + ", ".join(f"{n:,} {grade}" for grade, n in sorted(grades.items())) + "."
        )
    if _is_spent(run, settings) or result["sampled"] == settings.sample_budget:
        attempt.log("The budget is used up. Sample again to go on.")
    return result | grades


def _is_spent(run: Sampling, settings: SamplingSettings) -> bool:
    return (
        bool(settings.token_budget)
        and Sampling.objects.filter(pk=run.pk, tokens__gte=settings.token_budget).exists()
    )


@contextmanager
def _open_generator(attempt: Attempt, given: _Run) -> Iterator[shards.Do]:
    project = attempt.job.project
    run = project.samplings.get(pk=given.sampling)
    settings = SamplingSettings(**run.settings)
    generator = generators.start(project, settings, log=attempt.log)

    def requests(targets: dict[int, int]) -> Iterator[Request]:
        have = counts(project, settings.generator_model, targets)
        for problem in list(Problem.objects.filter(pk__in=targets).order_by("pk")):
            first = have.get(problem.pk, 0)
            if first < targets[problem.pk]:
                yield prompts.solve(settings, problem, problem.text, targets[problem.pk] - first, first=first)

    def do(items: list[Any]) -> Iterator[int]:
        for request, replies in generator.generate(
            requests(dict(items)), lambda: not _is_spent(run, settings)
        ):
            if replies and replies[0].refusal:
                with attempt.writing():
                    Sampling.objects.filter(pk=run.pk).update(refusal=storable(replies[0].refusal))
            elif replies:
                solutions = [_solution(project, request.key, reply, run, settings) for reply in replies]
                grading.grade(solutions, grader)
                with attempt.writing():
                    _store(project, solutions)
                    Sampling.objects.filter(pk=run.pk).update(
                        tokens=F("tokens") + sum(r.tokens for r in replies)
                    )
            yield len(replies)

    with Grader() as grader:
        yield do


def _store(project: Project, solutions: list[Solution]) -> None:
    problem = solutions[0].problem
    # An admin may have corrected the reference answer since the problem was read.
    answer = Problem.objects.select_for_update(no_key=True).values_list("answer").get(pk=problem.pk)[0]
    for solution in solutions:
        if answer != problem.answer:
            solution.grade, solution.grade_source = Grade.UNDECIDED, Solution.GradeSource.PENDING
            grading.grade_later(project)
        solution.duplicate_of = duplicates.stored_original(solution)
        solution.save()


def _solution(
    project: Project, problem: Problem, reply: Reply, run: Sampling, settings: SamplingSettings
) -> Solution:
    completion = f"<think>{reply.thinking}</think>{reply.text}" if reply.thinking else reply.text
    thinking, steps = project.splitter.split(completion)
    truncated = reply.truncated or len(steps) > MAX_STEPS
    solution = Solution(
        project=project,
        problem=problem,
        sampling=run,
        generator=settings.generator_model,
        metadata={"sampling": settings.model_dump(include={"temperature", "top_p", "max_tokens", "seed"})},
        completion=completion,
        completion_digest=digest(completion) if completion else "",
        thinking=thinking,
        truncated=truncated,
        given_answer="" if truncated else final_answer(completion, project.answer_marker) or "",
    )
    corpus.set_steps(solution, steps[:MAX_STEPS])
    return solution


def _kept(job: Job) -> Iterator[str]:
    count = Solution.objects.filter(sampling__job=job).count()
    yield (
        f"Samples that are kept: {count:,}. Another run goes on from there."
        if count
        else "No sample was stored."
    )


SAMPLE_SHARDS = shards.ShardedWork("sample-shards", "Help to sample", _Run, _open_generator)
SAMPLE = JobType(
    "sample",
    "Sample",
    SamplingSettings,
    _sample,
    lambda project, settings: generators.lane(settings),
    form="sample",
    kept=_kept,
    links=(
        Link("Open a batch", "new-batch", when="sampled"),
        Link("Let the loop run", "loop", when="sampled"),
        Link("Browse the solutions", "solutions", when="sampled"),
    ),
)
