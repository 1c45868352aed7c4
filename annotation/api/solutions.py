"""Problems, solutions and labels, and outcomes from elsewhere."""

from datetime import datetime
from typing import Any, Literal, Self

from django.shortcuts import get_object_or_404
from pydantic import BaseModel, Field, FiniteFloat, StrictBool, model_validator
from rest_framework.request import Request

from annotation import models
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import Operation, one_of
from annotation.domain.corpus import browsing, corrections
from annotation.domain.exchange import exporting
from annotation.models import Annotation, Membership, Role
from rewardmodel.core.records import FinishReason, Grade, Mode, Split
from rewardmodel.core.validation import Text
from rewardmodel.labels.labels import Label

MAX_OUTCOMES = 1000


class Problem(BaseModel, from_attributes=True):
    number: int = Field(validation_alias="pk")
    problem: str = Field(validation_alias="text")
    answer: str
    split: Split
    retired: bool = Field(description="A reviewer agreed that it is a bad problem.")
    metadata: dict[str, Any]


class Solution(BaseModel):
    number: int
    id: int | str | None = Field(description="Your own, from the import.")
    problem_number: int
    problem: str
    answer: str
    split: Split
    steps: list[str]
    generator: str
    given_answer: str
    correct: bool | None
    grade_source: models.Solution.GradeSource
    score: float | None = Field(description="From the promoted model, or else as imported.")
    doubt: float | None = Field(description="That model's uncertainty about its least sure step, from 0 up.")
    metadata: dict[str, Any]


class StoredLabel(BaseModel, from_attributes=True):
    number: int = Field(validation_alias="pk")
    solution_number: int = Field(validation_alias="solution_id")
    source: str = one_of(Annotation.Source)
    model_name: str = Field(description="Of a machine's label: the judge or the model that made it.")
    suggested: bool = Field(description="Its labeler saw a judge's verdict.")
    kind: str = one_of(Annotation.Kind)
    mode: Mode
    generation: int | None
    finish_reason: FinishReason
    has_verdict: bool = Field(description="Only if so does a null `first_error` mean a clean solution.")
    first_error: int | None = Field(description="The step's index, from 0.")
    standing: Annotation.Standing
    created_at: datetime
    label: Label = Field(description="As in PRM800K.")
    tags: list[list[str]] | None = Field(description="For each step, the kinds of its error.")
    corrected_steps: list[str | None] | None = Field(description="For each step, what it should have been.")


class ProblemFilter(Paging):
    q: Text = Field(default="", max_length=200, description="Text to search for.")
    split: Split | None = None


class SolutionFilter(ProblemFilter):
    tag: Text = Field(default="", max_length=200, description="A kind of error that a label names.")
    grade: Grade | None = None
    labelled: Literal["yes", "no"] | None = None
    generation: int | None = Field(default=None, ge=1, lt=2**31)
    generator: Text = ""
    problem: int | None = Field(default=None, description="A problem's number.")
    id: list[Text] = Field(default=[], max_length=1000, description="Your own ids.")
    min_score: FiniteFloat | None = None
    max_score: FiniteFloat | None = None
    min_doubt: FiniteFloat | None = None
    judge: Text = Field(
        default="", description="Whose verdict the next two go by. Default: any of the panel."
    )
    verdict: Literal["error", "clean", "any", "none"] | None = None
    agreement: Literal["judges-agree", "judges-differ", "people-agree", "people-differ"] | None = None
    accepted: Literal["yes", "no"] | None = None


class LabelFilter(ProblemFilter):
    tag: Text = Field(default="", max_length=200, description="A kind of error that a label names.")
    solution: int | None = Field(default=None, description="A solution's number.")
    generation: int | None = Field(default=None, ge=-1, lt=2**31)
    source: Annotation.Source | None = None
    kind: Annotation.Kind | None = None
    finish_reason: FinishReason | None = None


class Outcome(BaseModel, extra="forbid"):
    number: int | None = None
    id: int | Text | None = Field(default=None, description="Your own, in place of the number.")
    correct: StrictBool | None = Field(description="Null leaves it to the grader again.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.number is None) == (self.id is None):
            raise ValueError("Give either `number` or `id`")
        return self


class Outcomes(BaseModel, extra="forbid"):
    outcomes: list[Outcome] = Field(max_length=MAX_OUTCOMES)


class Changed(BaseModel):
    solutions: int


def _solution(row: Any) -> Solution:
    same = ("steps", "generator", "given_answer", "grade_source", "metadata")
    return Solution(
        number=row.pk,
        id=row.external_id,
        problem_number=row.problem_id,
        problem=row.problem.text,
        answer=row.problem.answer,
        split=row.problem.split,
        correct=exporting.OUTCOMES.get(row.grade),
        score=row.score,
        doubt=row.doubt,
        **{name: getattr(row, name) for name in same},
    )


@Operation("GET", Role.RESEARCHER, {200: Page[Problem]}, query=ProblemFilter)
def list_problems(request: Request, member: Membership, query: ProblemFilter) -> BaseModel:
    """List the problems."""
    return page(request, query, browsing.problems(member.project, dict(query)), Problem.model_validate)


@Operation("GET", Role.RESEARCHER, {200: Page[Solution]}, query=SolutionFilter)
def list_solutions(request: Request, member: Membership, query: SolutionFilter) -> BaseModel:
    """List the solutions."""
    rows = browsing.solutions(member.project, dict(query) | {"own_ids": query.id})
    return page(request, query, browsing.with_scores(member.project, rows), _solution)


@Operation("GET", Role.RESEARCHER, {200: Solution})
def show_solution(request: Request, member: Membership, solution_id: int) -> Solution:
    """Give one solution."""
    rows = browsing.with_scores(member.project, browsing.solutions(member.project, {}))
    return _solution(get_object_or_404(rows, pk=solution_id))


@Operation("GET", Role.RESEARCHER, {200: Page[StoredLabel]}, query=LabelFilter)
def list_labels(request: Request, member: Membership, query: LabelFilter) -> BaseModel:
    """List the labels."""
    return page(request, query, browsing.labels(member.project, dict(query)), StoredLabel.model_validate)


@Operation("POST", Role.ADMIN, {200: Changed}, Outcomes)
def set_outcomes(request: Request, member: Membership, body: Outcomes) -> Changed:
    """Say which solutions are right, as unit tests or another grader found.

    All are stored, or none. Grading leaves them alone.
    """
    stated = [corrections.ReportedOutcome(**dict(outcome)) for outcome in body.outcomes]
    return Changed(solutions=corrections.set_outcomes(member.project, stated))
