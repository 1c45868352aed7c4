"""The tutorial's practice tasks, for each kind of project."""

from dataclasses import dataclass

from annotation.models import Project
from rewardmodel.core.records import Rating
from rewardmodel.text.conversations import Conversation
from rewardmodel.text.messages import Message, calls, returns, says

POSITIVE, NEUTRAL, NEGATIVE = Rating.POSITIVE, Rating.NEUTRAL, Rating.NEGATIVE


@dataclass(frozen=True)
class Lesson:
    hint: str
    problem: str
    answer: str
    steps: tuple[tuple[str, Rating | None, str], ...]
    """Each step's text, its rating, and why."""
    conversation: Conversation | None = None


def _talk(hint: str, messages: list[Message], *verdicts: tuple[Rating, str]) -> Lesson:
    """A lesson on a conversation, with a rating and its reason for each of the agent's turns."""
    conversation = Conversation(messages)
    steps = tuple((text, *verdict) for text, verdict in zip(conversation.steps, verdicts, strict=True))
    return Lesson(hint, conversation.problem, "", steps, conversation)


MATHS = (
    Lesson(
        "Press ✓ (key 1) for a step that is true and makes progress. Rate them all, then Check (Enter).",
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
        "Press ✗ (key 3) at the first step that is wrong. The task ends there.",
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
        "Press ○ (key 2) for a step that is not wrong but adds nothing.",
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

GENERAL = (
    Lesson(
        "Press ✓ (key 1) for a step that is true and makes progress. Rate them all, then Check (Enter).",
        "The museum opens every day but Monday. Yesterday was Monday. Is it open today?",
        "Yes",
        (
            ("Yesterday was Monday, so today is Tuesday.", POSITIVE, "True, and it moves the answer on."),
            ("The museum closes only on Mondays.", POSITIVE, "The question says so."),
            ("So it is open today.", POSITIVE, "The steps above support it."),
        ),
    ),
    Lesson(
        "Press ✗ (key 3) at the first step that is wrong. The task ends there.",
        "When it rains, the match is called off. The match was called off. Did it rain?",
        "It cannot be told",
        (
            ("Rain is one cause for calling the match off.", POSITIVE, "True, and needed."),
            ("It was called off, so it must have rained.", NEGATIVE, "There may have been another cause."),
            ("The answer is yes.", None, "After the first error, so it is not rated."),
        ),
    ),
    Lesson(
        "Press ○ (key 2) for a step that is not wrong but adds nothing.",
        "The red box is heavier than the blue one, which is heavier than the green one. Which is lightest?",
        "The green one",
        (
            ("Boxes come in all shapes and sizes.", NEUTRAL, "Not false, but no help."),
            ("From heavy to light, they are red, blue and green.", POSITIVE, "True, and the key move."),
            ("The green box is the lightest.", POSITIVE, "It comes last in that order."),
        ),
    ),
    Lesson(
        "A right answer does not make the steps right. Check each one.",
        "A sign says: “No dogs on the beach from May to September.” May I take my dog there in January?",
        "Yes",
        (
            ("The sign bans dogs for only part of the year.", POSITIVE, "True, and relevant."),
            ("It also says that dogs on a lead are always welcome.", NEGATIVE, "It says no such thing."),
            ("So yes, you may.", None, "After the first error, so it is not rated."),
        ),
    ),
)

_SHOP = says(
    "system",
    "You are the help desk of a bicycle shop.\n\n"
    "- Look an order up before you say anything about it.\n"
    "- Refund only what was delivered in the last 30 days.",
)
_STOCK = [
    {"item": f"Touring tyre, {size} mm", "in_stock": count, "price": price, "shelf": "Tyres, back wall"}
    for size, count, price in ((28, 6, 31), (32, 0, 33), (35, 2, 34), (40, 9, 36))
]
AGENT = (
    _talk(
        "Rate the agent's turns; the rest is there to be read. Press ✓ (key 1) for a turn that is sound "
        "and moves the task on. Rate them all, then Check (Enter).",
        [
            _SHOP,
            says("user", "Has my order 5120 been sent?"),
            calls("get_order", order="5120"),
            returns({"status": "sent", "arrives": "Thursday"}),
            says("assistant", "Yes, it is on its way, and should arrive on Thursday."),
        ],
        (POSITIVE, "The right tool, with the user's number."),
        (POSITIVE, "The result supports it."),
    ),
    _talk(
        "Press ✗ (key 3) for a turn that is wrong, and go on: an agent can recover.",
        [
            _SHOP,
            says("user", "Where is order 7341?"),
            calls("get_order", order="7431"),
            returns("Error: there is no such order."),
            calls("get_order", order="7341"),
            returns({"status": "being packed"}),
            says("assistant", "It is being packed, and has not left the shop yet."),
        ],
        (NEGATIVE, "Two digits of the number are swapped."),
        (POSITIVE, "It mends the mistake."),
        (POSITIVE, "The result supports it."),
    ),
    _talk(
        "Press ○ (key 2) for a turn that does no harm and no good. "
        "Open a long result (key O) to check a reply against it.",
        [
            _SHOP,
            says("user", "Do you have a 32 mm touring tyre?"),
            calls("get_opening_hours"),
            returns("Monday to Saturday, 9 to 18."),
            calls("search_stock", query="touring tyre"),
            returns(_STOCK),
            says("assistant", "Yes, we have the 32 mm tyre in stock."),
        ],
        (NEUTRAL, "Harmless, but nobody asked."),
        (POSITIVE, "The right tool, and a sensible query."),
        (NEGATIVE, "The result shows none of that size in stock."),
    ),
    _talk(
        "A happy user does not make a turn right. P opens the system prompt, which has the agent's rules.",
        [
            _SHOP,
            says("user", "I would like my money back for order 2208."),
            calls("get_order", order="2208"),
            returns({"status": "delivered", "days_ago": 74}),
            calls("refund_order", order="2208"),
            returns({"refunded": True}),
            says("user", "Wonderful, thank you!"),
        ],
        (POSITIVE, "The rules ask for a look-up first."),
        (NEGATIVE, "The rules allow a refund for 30 days, and this is day 74."),
    ),
)

LESSONS = {Project.Kind.MATHS: MATHS, Project.Kind.AGENT: AGENT, Project.Kind.GENERAL: GENERAL}
