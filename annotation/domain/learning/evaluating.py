"""Evaluating a model on a project's test problems."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from annotation.domain.corpus import annotations, corpus, groups, splits
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import registry, scoring
from annotation.domain.learning.scoring import ModelChoice
from annotation.models import (
    Annotation,
    Evaluation,
    Job,
    Membership,
    ModelVersion,
    Problem,
    Project,
    Score,
    Solution,
)
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Kind, Mode, Rating, Split
from rewardmodel.evaluation import notes
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.grading.plain import vote_key
from rewardmodel.scoring.scores import Reduce

SUBJECT_KEYS = ("subject", "type", "category")
DATA_SET_KEYS = ("data_set", "dataset")


class EvaluationRequest(ModelChoice):
    orm: int | None = None
    reduce: Reduce | None = None


def parameters(
    project: Project, model: ModelVersion, orm: ModelVersion | None, reduce: str
) -> EvaluationRequest:
    """Validate the request and return the job's parameters. The newest ORM is the default baseline."""
    if reduce and reduce not in list(Reduce):
        raise Refusal(f"Step scores cannot be reduced by {reduce!r:.40}. Choose from {', '.join(Reduce)}.")
    if reduce and not model.rates_steps:
        raise Refusal(f"An ORM has no step scores to reduce, and {model} is one.")
    if orm and orm.kind != Kind.ORM:
        raise Refusal(f"{str(model).capitalize()} can stand beside an ORM, and {orm} is not one.")
    if not _solutions(project, Split.TEST).exists():
        raise Refusal(
            "There are no solutions to test problems. Import some, or move problems to the test split."
        )
    if orm is None and model.rates_steps:
        orm = project.model_versions.filter(kind=Kind.ORM).order_by("pk").last()
    return EvaluationRequest(
        model=model.pk, orm=orm.pk if orm else None, reduce=Reduce(reduce) if reduce else None
    )


def start(member: Membership, model: ModelVersion, orm: ModelVersion | None, reduce: str) -> Job:
    return EVALUATE.enqueue(member.project, parameters(member.project, model, orm, reduce), member.user)


def _lane(project: Project, request: EvaluationRequest) -> Job.Lane:
    return Job.Lane.MODEL if request.orm else scoring.lane_of_model(project, request)


def _evaluate(attempt: Attempt, request: EvaluationRequest) -> Result:
    evaluation = Evaluation.objects.filter(job=attempt.job).first() or _new_evaluation(attempt, request)
    return {"evaluation": evaluation.pk}


def document(evaluation: Evaluation) -> dict[str, Any]:
    names = {"evaluation": evaluation.pk, "model": evaluation.model_id, "orm": evaluation.orm_id}
    return names | evaluation.report


def _new_evaluation(attempt: Attempt, request: EvaluationRequest) -> Evaluation:
    from rewardmodel.evaluation import report  # scipy stays out of the web process

    project, reduce = attempt.job.project, request.reduce
    model = registry.find(project, request.model)
    orm = registry.find(project, request.orm) if request.orm else None
    verdicts = annotations.verdicts(project)
    labels = annotations.exclude_model_selected(verdicts)
    test, validation = _solutions(project, Split.TEST), _solutions(project, Split.VALIDATION)
    scoring.score(attempt, model, test, "Scoring the test solutions")
    # Labels set the threshold and the temperature. Where there are none, right answers set the temperature.
    stepwise = model.scores.filter(solution__in=test).exclude(step_scores=None)
    by_steps = labels.filter(solution__in=stepwise.values("solution")).exists()
    tuning = Q(pk__in=labels.values("solution"))
    validation = validation.filter(tuning if by_steps else tuning | ~Q(grade=Grade.UNDECIDED))
    if validation.exists():
        scoring.score(attempt, model, validation, "Scoring the validation solutions")
    scored = model.scores.filter(solution__in=validation)
    splits.pin(attempt, Problem.objects.filter(pk__in=scored.values("solution__problem")))
    if orm:
        scoring.score(attempt, orm, test, "Scoring the test solutions with the ORM")
    attempt.advance("Gathering the scores")
    candidates = list(_candidates(test, labels, model, orm))
    if all(candidate.scored_by(reduce) is None for candidate in candidates):
        raise Refusal(
            f"No solution to a test problem has {'step scores' if reduce else 'a score'} from {model}."
        )
    made = report.evaluate(candidates, list(_candidates(validation, labels, model, None)), reduce, attempt)
    settled, with_verdict, unbiased = (
        test.filter(pk__in=rows.values("solution")).count()
        for rows in (annotations.settled(project), verdicts, labels)
    )
    made["labels_left_out"] = {
        "model_selected": with_verdict - unbiased,
        "no_verdict": settled - with_verdict,
    }
    if not made["best_of_n"] and "first_error" not in made:
        cause = "No solution to a test problem is graded or labelled, so there is nothing to measure by."
        raise Refusal(" ".join([cause, *notes.on_labels(made)]))
    with attempt.writing():
        return project.evaluations.create(job=attempt.job, model=model, orm=orm, report=made)


def _solutions(project: Project, split: Split) -> QuerySet[Solution]:
    return Solution.objects.of(project).filter(problem__split=split, problem__retired=False)


def _candidates(
    solutions: QuerySet[Solution], labels: QuerySet[Annotation], model: ModelVersion, orm: ModelVersion | None
) -> Iterator[EvaluatedSolution]:
    ratings = {
        agreeing[0].solution_id: _ratings(agreeing[0])
        for agreeing in annotations.by_solution(labels.filter(solution__in=solutions))
    }
    for chunk in in_chunks(solutions.select_related("problem__origin").order_by("pk")):
        scores = {row.solution_id: row for row in model.scores.filter(solution__in=chunk)}
        orm_scores = (
            dict(orm.scores.filter(solution__in=chunk).values_list("solution", "score")) if orm else {}
        )
        for solution in chunk:
            score, problem = scores.get(solution.pk) or Score(), solution.problem
            yield EvaluatedSolution(
                id=solution.pk,
                problem=groups.name(solution.group, problem.group) or problem.pk,
                steps=solution.step_count,
                grade=Grade(solution.grade),
                answer=vote(solution),
                is_sample=solution.generator != corpus.PHASE_1_GENERATOR,
                score=score.score,
                step_scores=score.step_scores,
                strict_step_scores=[positive for _, _, positive in score.probabilities or ()] or None,
                orm_score=orm_scores.get(solution.pk),
                ratings=ratings.get(solution.pk),
                subject=_stated(solution, SUBJECT_KEYS),
                data_set=_stated(solution, DATA_SET_KEYS) or (problem.origin.name if problem.origin else ""),
                graded=solution.grade_source != Solution.GradeSource.PENDING,
            )


def _ratings(label: Annotation) -> list[Rating | None]:
    """Return the ratings to measure by. Unlike in training, a step that is rated and flagged counts."""
    ratings = label.label.ratings()
    return (
        ratings
        if label.first_error is None or label.mode == Mode.EVERY_STEP
        else ratings[: label.first_error + 1]
    )


def vote(solution: Solution) -> str | None:
    """Return a key that is equal for answers that vote together, or None if the solution gives no answer."""
    # Where outcomes come from elsewhere, such as unit tests, a solution needs no marked answer to count.
    judged_elsewhere = solution.grade_source in (Solution.GradeSource.IMPORTED, Solution.GradeSource.ADMIN)
    return vote_key(solution.given_answer) or (f"#{solution.original_id}" if judged_elsewhere else None)


def kind_of_problem(solution: Solution) -> str:
    return _stated(solution, (*SUBJECT_KEYS, *DATA_SET_KEYS))


def _stated(solution: Solution, keys: Sequence[str]) -> str:
    metadata = {
        name.casefold(): value for name, value in (solution.metadata | solution.problem.metadata).items()
    }
    return next((str(metadata[key])[:100] for key in keys if metadata.get(key)), "")


EVALUATE = JobType(
    "evaluate",
    "Evaluate",
    EvaluationRequest,
    _evaluate,
    _lane,
    kept="No report was made. Any scores that were computed are kept, and will be used again.",
    links=(Link("See the report", "evaluation", "evaluation"),),
)
