"""The paper's experiments as jobs, on a project's own data or on practice problems."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db.models import QuerySet
from pydantic import BaseModel

from annotation.domain.corpus import annotations, availability, corpus, grading, stored_scores
from annotation.domain.jobs import shards
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import evaluating, registry, score_sources, scoring, training
from annotation.models import Annotation, Job, Membership, ModelVersion, Project, Solution, Study
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Split, first_error
from rewardmodel.core.settings import Settings, setting
from rewardmodel.labelers import Ratings, teacher
from rewardmodel.studies.catalog import Name, Setting
from rewardmodel.studies.material import Item, Material, write_whole
from rewardmodel.training.settings import TINY, Pooling, TrainingSettings

# For a quick study and a full one: the solutions that may be picked, and the most that one model learns from.
POOL = {True: 2000, False: 20_000}
LARGEST = {True: 400, False: 4000}
TINY_EPOCHS = 4


class Experiment(Settings, frozen=True):
    name: Name = setting(Name.BEST_OF_N, "Study", "Which of the paper's experiments to run.")
    quick: bool = setting(False, "Quick", "Fewer seeds, sizes and samples.")
    practice: bool = setting(
        False, "On practice problems", "Made on the spot, in place of the project's data."
    )
    base_model: str | None = setting(
        None, "Base model", "For a project's data. Default: that of its newest model.", max_length=200
    )
    teacher: str | None = setting(
        None, "Teacher", "A PRM's id, or imported. Default: the promoted model.", max_length=30
    )
    practice_setting: Setting = setting(
        Setting.FREQUENT_ERRORS,
        "Setting of the practice problems",
        "Rare errors is the paper's own setting, for active learning: a generator that seldom errs, and a "
        "pool a hundred times the budget.",
    )
    pooling: Pooling | None = setting(
        None,
        "Pooling",
        "For a project's data. Rate a step from its last token, or from the mean over its tokens, which does "
        "better on real solutions. Default: last.",
    )
    seeds: int | None = setting(
        None, "Seeds", "More give narrower intervals. Default: 5, or 3 for a quick study.", ge=2, le=100
    )


class _SharedStudy(BaseModel):
    arguments: list[Any]
    mark: Path
    """A file beside the study's. A worker that can see it shares the study's folder."""


def workspace() -> Path:
    """Return the folder of practice problems, their models and finished runs. It is safe to delete."""
    return settings.HOME / "workspace" / "studies"


def has_test_samples(project: Project) -> bool:
    return _samples(project, Split.TEST).exclude(grade=Grade.UNDECIDED).exists()


def check(project: Project | None, experiment: Experiment) -> None:
    """Refuse a study that cannot run. Only one on practice problems may have no project."""
    if experiment.practice_setting is Setting.RARE_ERRORS:
        if experiment.name is not Name.ACTIVE_LEARNING:
            raise Refusal("The setting with rare errors is only for the study of active learning.")
        if not experiment.practice:
            raise Refusal("The setting with rare errors is for practice problems, not for a project's data.")
    if project and not experiment.practice:
        _teacher(project, experiment)
        if not has_test_samples(project):
            raise Refusal(
                "A study needs graded solutions to test problems, and takes no conversations. "
                "Import or sample some."
            )


def start(member: Membership, experiment: Experiment) -> Job:
    project = member.project
    training.require_allowed(project, experiment.base_model)
    check(project, experiment)
    return STUDY.enqueue(project, experiment, member.user)


def _study(attempt: Attempt, experiment: Experiment) -> Result:
    return {"study": (Study.objects.filter(job=attempt.job).first() or _new_study(attempt, experiment)).pk}


def files(done: Study) -> dict[str, str]:
    return {"svg": done.figure, "csv": done.table, "json": json.dumps(done.report, indent=1)}


def _new_study(attempt: Attempt, experiment: Experiment) -> Study:
    attempt.advance("Preparing the study")
    from rewardmodel.studies import practice, runner  # torch stays out of the web process

    def share(running: runner.Study, runs: list[Any], stage: str) -> None:
        shared = _SharedStudy(arguments=running.arguments, mark=running.path.with_suffix(f".{uuid4().hex}"))
        shared.mark.touch()
        STUDY_SHARDS.share(attempt, shared, [[run] for run in runs], stage, len(runs))
        shared.mark.unlink()

    if not attempt.job.inline:
        training.require_allowed(attempt.job.project, experiment.base_model)
    path = (
        practice.prepare(workspace(), experiment.quick, attempt, experiment.practice_setting)
        if experiment.practice
        else _material(attempt, experiment)
    )
    report = runner.Study(experiment.name, path, experiment.quick, experiment.seeds).report(share)
    made = runner.files(report)
    for finding in report["findings"]:
        attempt.log(finding)
    with attempt.writing():
        return attempt.job.project.studies.create(
            job=attempt.job, name=experiment.name, report=report, figure=made["svg"], table=made["csv"]
        )


@contextmanager
def _open_study(attempt: Attempt, given: _SharedStudy) -> Iterator[shards.Do]:
    # Runs are files, so a worker with a disk of its own would keep its results to itself.
    if not given.mark.exists():
        raise Refusal("This worker does not share the study's folder, and leaves the runs to those that do.")
    from rewardmodel.studies import runner

    running = runner.Study(*given.arguments)

    def do(runs: list[Any]) -> Iterator[int]:
        for run in runs:
            running.perform(run)
            yield 1

    yield do


def _teacher(project: Project, experiment: Experiment) -> ModelVersion | None:
    if experiment.name not in (Name.SUPERVISION, Name.ACTIVE_LEARNING):
        return None
    model = (
        registry.find(project, experiment.teacher)
        if experiment.teacher
        else stored_scores.default_model(project)
    )
    return registry.require_teacher(model) if model else None


def _samples(project: Project, split: Split) -> QuerySet[Solution]:
    plain = corpus.samples(project).filter(messages__isnull=True)
    return plain.filter(problem__split=split).order_by("problem", "pk")


def _material(attempt: Attempt, experiment: Experiment) -> Path:
    """Write the project's data to a file named by its hash, so that the same data finds its finished runs."""
    from rewardmodel.network import defaults
    from rewardmodel.network.devices import default_device

    project = attempt.job.project
    truths = _truths(annotations.settled(project).filter(solution__problem__split=Split.TRAIN))
    distinct = _samples(project, Split.TRAIN).filter(availability.LABELABLE)
    ids = list(distinct.values_list("pk", flat=True))
    Random(0).shuffle(ids)
    ids = sorted(ids, key=lambda pk: pk not in truths)[: POOL[experiment.quick]]
    pool, model = distinct.filter(pk__in=ids), _teacher(project, experiment)
    if experiment.name is Name.ACTIVE_LEARNING:
        held_out_labels = annotations.settled(project).exclude(solution__problem__split=Split.TRAIN)
        truths |= _truths(annotations.exclude_model_selected(held_out_labels))
        # A pool that is wholly labelled is replayed, and needs no teacher.
        model = None if all(pk in truths for pk in ids) else model
    taught: dict[int, Ratings] = {}
    if model:
        scoring.score(attempt, model, pool, "Scoring the pool with the teacher")
        scores = model.scores.filter(solution__in=pool).values_list("solution", "step_scores")
        taught = {solution: teacher.ratings(steps) for solution, steps in scores if steps}

    def items(solutions: QuerySet[Solution]) -> list[Item]:
        return [
            Item(
                s.problem.text,
                tuple(s.steps),
                Grade(s.grade),
                evaluating.vote(s),
                evaluating.kind_of_problem(s),
                truths.get(s.pk),
                taught.get(s.pk),
            )
            for chunk in in_chunks(solutions.select_related("problem"))
            for s in chunk
        ]

    def held_out(split: Split) -> list[Item]:
        samples = _samples(project, split)
        return items(samples.filter(problem__in=samples.filter(grading.GRADED).values("problem")))

    attempt.advance("Gathering the solutions")
    learnt, test = items(pool), held_out(Split.TEST)
    known = {"", *(item.family for item in learnt if item.truth and item.grade is not Grade.UNDECIDED)}
    base = experiment.base_model or training.default_base(project)
    text = Material(
        source=f"The project {project}" + (f", with {model} as the teacher" if model else ""),
        pool=learnt,
        validation=held_out(Split.VALIDATION),
        test=test,
        foreign=[item for item in test if item.family not in known],
        # Settled here, so that every worker trains alike.
        settings=defaults.for_machine(
            TrainingSettings(base_model=base, pooling=experiment.pooling), default_device()
        ),
        teacher_knows_truth=bool(model and model.snapshot_id),
        largest=LARGEST[experiment.quick],
        passes=TINY_EPOCHS * min(len(learnt), LARGEST[experiment.quick]) if base == TINY else None,
        workspace=score_sources.workspace(project),
    ).model_dump_json()
    path = (
        score_sources.workspace(project)
        / "studies"
        / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.json"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)
    return path


def _truths(labels: QuerySet[Annotation]) -> dict[int, Ratings]:
    """Return each solution's ratings up to the first error, where the labels follow its own steps."""
    truths = {}
    for agreeing in annotations.by_solution(labels.filter(annotations.HAS_VERDICT)):
        path, solution = annotations.trajectory(agreeing), agreeing[0].solution
        error = first_error(path.ratings)
        # A flagged error is no training target, and without it the ratings would pass for clean.
        whole = error == agreeing[0].first_error and set(path.ratings) - {None}
        if whole and list(path.steps) == solution.steps[: len(path.steps)]:
            truths[solution.pk] = list(path.ratings if error is None else path.ratings[: error + 1])
    return truths


STUDY_SHARDS = shards.ShardedWork("study-shards", "Help with a study", _SharedStudy, _open_study)
STUDY = JobType(
    "study",
    "Study",
    Experiment,
    _study,
    Job.Lane.MODEL,
    form="studies",
    kept="The runs that were finished are kept, so the same study goes on from there.",
    links=(Link("See the results", "study", "study"),),
)
