"""Undoing an import, changing who made its labels, and correcting reference answers."""

from django.shortcuts import get_object_or_404
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.jobs import STARTED, accepted
from annotation.api.routing import Operation
from annotation.domain.corpus import corrections
from annotation.domain.mending import answer_files, label_makers
from annotation.domain.mending.undoing import plan, undo
from annotation.domain.mending.undoing.outlook import Choices, Outlook
from annotation.models import Membership, Problem, Role
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import Text, validated
from rewardmodel.grading.reading import LONGEST_ANSWER


class UndoOutlook(BaseModel):
    number: int = Field(alias="import")
    name: str
    problems: int = Field(description="How many go. So for `solutions` and `annotations`.")
    solutions: int
    annotations: int
    restored: int = Field(description="Earlier rows that are put back as they were.")
    kept: dict[str, int] = Field(description="The rows that stay by your choice.")
    passed_on: dict[str, int] = Field(description="The rows that stay, as a later import needs them.")
    work_at_stake: dict[str, int] = Field(description="If there is any, `work` must be chosen.")
    work_deleted: dict[str, int]
    trained_at_stake: int = Field(description="If there are any such problems, `trained` must be chosen.")
    models: list[int] = Field(description="The models that were trained since.")
    summary: str
    notes: list[str]


class AnswerFile(answer_files.Options, frozen=True):
    preview: bool = Field(False, description="Only say what would change.")


class Answer(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    answer: Text = Field(max_length=LONGEST_ANSWER)


class SavedAnswer(BaseModel):
    answer: str
    changed: bool


@Operation("GET", Role.ADMIN, {200: UndoOutlook}, query=Choices)
def preview_undo(request: Request, member: Membership, import_id: int, query: Choices) -> UndoOutlook:
    """Say what undoing an import would do.

    What is not chosen counts as kept.
    """
    return UndoOutlook(**Outlook(plan.find(member.project, import_id), query).report())


@Operation("POST", Role.ADMIN, STARTED, Choices)
def undo_import(request: Request, member: Membership, import_id: int, body: Choices) -> Response:
    """Undo an import.

    The answer is 409 if people have worked on it, or a model has trained on it, and the body has no choice.
    """
    return accepted(undo.start(plan.find(member.project, import_id), body, member.user))


@Operation("POST", Role.ADMIN, STARTED, label_makers.Change, unchecked=True)
def change_label_maker(request: Request, member: Membership, import_id: int) -> Response:
    """Change who made an import's labels."""
    origin = plan.find(member.project, import_id)
    return accepted(label_makers.start(origin, validated(label_makers.Change, request.data), member.user))


@Operation("POST", Role.ADMIN, {200: SavedAnswer}, Answer, unchecked=True)
def correct_answer(request: Request, member: Membership, problem_id: int) -> SavedAnswer:
    """Correct a problem's reference answer."""
    problem = get_object_or_404(Problem.objects.of(member.project), pk=problem_id)
    answer = validated(Answer, request.data).answer.strip()
    return SavedAnswer(answer=answer, changed=corrections.set_answer(problem, answer, member.user))


@Operation("POST", Role.ADMIN, STARTED, AnswerFile, file="file")
def correct_answers(request: Request, member: Membership, body: AnswerFile) -> Response:
    """Correct reference answers from a file."""
    if not (file := request.FILES.get("file")):
        raise Refusal("Send the file as `file` in a multipart form, as curl's -F file=@answers.csv does.")
    job_type = answer_files.CHECK_ANSWERS if body.preview else answer_files.CORRECT_ANSWERS
    options = answer_files.Options(**body.model_dump(exclude={"preview"}))
    return accepted(answer_files.start(job_type, member, file, options))
