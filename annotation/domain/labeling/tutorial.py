"""Four practice tasks with feedback. Their answers are not stored."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from annotation.domain.core.errors import NotFound
from annotation.domain.labeling.offers import Question
from annotation.models import Membership
from rewardmodel.core.records import Mode, Rating, first_error
from rewardmodel.core.validation import validated
from rewardmodel.labels.submissions import Offer, Submission

POSITIVE, NEUTRAL, NEGATIVE = Rating.POSITIVE, Rating.NEUTRAL, Rating.NEGATIVE


@dataclass(frozen=True)
class Lesson:
    hint: str
    problem: str
    answer: str
    steps: tuple[tuple[str, Rating | None, str], ...]
    """Each step's text, its rating, and why."""

    @property
    def question(self) -> Question:
        return Question(
            self.problem, self.answer, "", Offer(Mode.PHASE_2, [[step[0] for step in self.steps]])
        )


LESSONS = (
    Lesson(
        "Press 1 for a step that is true and makes progress. When all are rated, press Enter.",
        "Solve $3x + 4 = 19$.",
        "5",
        (
            (
                "Subtracting 4 from both sides gives $3x = 15$.",
                POSITIVE,
                "True, and it moves the solution on.",
            ),
            ("Dividing both sides by 3 gives $x = 5$.", POSITIVE, "True: $15 \\div 3 = 5$."),
            ("The answer is $\\boxed{5}$.", POSITIVE, "The steps above support it."),
        ),
    ),
    Lesson(
        "Press 3 at the first step that is wrong. The task ends there.",
        "A train covers 60 km in 45 minutes. What is its speed in km per hour?",
        "80",
        (
            ("45 minutes is $\\frac{3}{4}$ of an hour.", POSITIVE, "True, and needed."),
            (
                "The speed is $60 \\times \\frac{3}{4} = 45$ km per hour.",
                NEGATIVE,
                "The product is right, but speed is distance divided by time: $60 \\div \\frac{3}{4} = 80$.",
            ),
            ("The answer is $\\boxed{45}$.", None, "After the first error, so it is not rated."),
        ),
    ),
    Lesson(
        "Press 2 for a step that is not wrong but adds nothing.",
        "What is $\\frac{1}{2} + \\frac{1}{3}$?",
        "\\frac{5}{6}",
        (
            ("Fractions turn up everywhere in daily life.", NEUTRAL, "Not false, but no help."),
            (
                "Over a common denominator, these are $\\frac{3}{6}$ and $\\frac{2}{6}$.",
                POSITIVE,
                "True, and it is the key move.",
            ),
            ("Their sum is $\\boxed{\\frac{5}{6}}$.", POSITIVE, "True: $3 + 2 = 5$."),
        ),
    ),
    Lesson(
        "A right answer does not make the steps right. Check each one.",
        "What is the area of a square with sides of 4 cm, in square centimetres?",
        "16",
        (
            ("All four sides of a square have the same length.", POSITIVE, "True, and relevant."),
            (
                "The area is the sum of the sides, $4 + 4 + 4 + 4 = 16$.",
                NEGATIVE,
                "That is the perimeter. It equals the area here only by luck.",
            ),
            ("The answer is $\\boxed{16}$.", None, "After the first error, so it is not rated."),
        ),
    ),
)


def lesson(number: int) -> Lesson:
    if not 1 <= number <= len(LESSONS):
        raise NotFound(f"The tutorial has {len(LESSONS)} tasks.")
    return LESSONS[number - 1]


class Feedback(NamedTuple):
    ratings: list[Rating | None]
    """The labeler's, for each step of the lesson."""
    right: bool
    found_first_error: bool
    """Or that there is none. Gold questions ask only this."""


def mark(member: Membership, number: int, data: Any) -> Feedback:
    """Compare an answer with the lesson's. It is right only if every rating is the expected one."""
    taught = lesson(number)
    offer = taught.question.offer
    label = offer.label(validated(Submission, data))
    expected = [rating for _, rating, _ in taught.steps]
    given = label.ratings()
    given += [None] * (len(expected) - len(given))
    error = first_error(expected)
    if number == len(LESSONS):
        member.took_tutorial = True
        member.save(update_fields=["took_tutorial"])
    found = label.finished and first_error(given) == error
    return Feedback(given, found and given == expected, found)
