"""A few practice tasks with feedback. Their answers are not stored."""

from typing import Any, NamedTuple

from annotation.domain.core.errors import NotFound
from annotation.domain.labeling import transcripts
from annotation.domain.labeling.lessons import LESSONS, Lesson
from annotation.domain.labeling.offers import Question
from annotation.models import Membership, Project
from rewardmodel.core.records import Mode, Rating, first_error
from rewardmodel.core.validation import validated
from rewardmodel.labels.submissions import Offer, Submission
from rewardmodel.labels.tags import Tagging


def lessons(project: Project) -> tuple[Lesson, ...]:
    return LESSONS[Project.Kind(project.tutorial)]


def lesson(project: Project, number: int) -> Lesson:
    if not 1 <= number <= len(lessons(project)):
        raise NotFound(f"The tutorial has {len(lessons(project))} tasks.")
    return lessons(project)[number - 1]


def question(project: Project, taught: Lesson) -> Question:
    """The project's tags can be tried out here, and are not marked."""
    turns = taught.conversation.beside(taught.problem) if taught.conversation else []
    mode = Mode.EVERY_STEP if turns else Mode.PHASE_2
    offer = Offer(mode, [[text for text, _, _ in taught.steps]], tagging=Tagging(project.tags))
    return Question(taught.problem, taught.answer, "", offer, transcript=transcripts.transcript(turns))


class Feedback(NamedTuple):
    ratings: list[Rating | None]
    """The labeler's, for each step of the lesson."""
    right: bool
    found_first_error: bool
    """Or that there is none. Gold questions ask only this."""


def mark(member: Membership, number: int, data: Any) -> Feedback:
    """Compare an answer with the lesson's. It is right only if every rating is the expected one."""
    taught = lesson(member.project, number)
    offer = question(member.project, taught).offer
    label = offer.label(validated(Submission, data))
    expected = [rating for _, rating, _ in taught.steps]
    given = label.ratings()
    given += [None] * (len(expected) - len(given))
    error = first_error(expected)
    if number == len(lessons(member.project)):
        member.took_tutorial = True
        member.save(update_fields=["took_tutorial"])
    found = label.finished and first_error(given) == error
    return Feedback(given, found and given == expected, found)
