"""The kinds of practice problem: their numbers, their working, and the ways to word both.

A letter in angle brackets stands for a number. Every number is at least 2, so plurals always fit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

SMALL = range(2, 10)
ANY = range(2, 21)


class Calculation(NamedTuple):
    """One step. `formula` reads like "p = a * b", and takes the place of <sum> in a wording."""

    formula: str
    wordings: tuple[str, ...]


class Exercise(NamedTuple):
    givens: Mapping[str, Sequence[int]]
    questions: tuple[str, ...]
    working: tuple[Calculation, ...]
    conclusions: tuple[str, ...]
    answer: str = "<r>"


def step(formula: str, *wordings: str) -> Calculation:
    return Calculation(formula, wordings)


NAMES = ("Amara", "Ben", "Chloe", "Diego", "Elif", "Hana", "Ivan", "Maya", "Noah", "Priya", "Sam", "Wei")
THINGS = ("pencils", "stickers", "marbles", "apples", "cards", "shells", "buttons", "stamps")
FILLERS = (
    "Let me take this one step at a time.",
    "I should be careful with the arithmetic here.",
    "Let me read the question again.",
    "This should not take long.",
)

ANSWER_IS = ("The answer is <answer>.", "So the answer is <answer>.")
X_IS = ("The solution is <answer>.", "So the value of $x$ is <answer>.")
DIVIDE_BY_A = step(
    "r = p / a", "Divide both sides by <a>: $x = <sum>$.", "Dividing by <a> gives $x = <sum>$."
)

WORD_PROBLEMS = (
    Exercise(
        {"a": SMALL, "b": SMALL, "c": SMALL},
        (
            "<name> buys <a> packs of <b> <things> and gives <c> <things> away. How many are left?",
            "<name> has <a> bags with <b> <things> in each, and loses <c> <things>. How many are left?",
        ),
        (
            step("p = a * b", "At first there are $<sum>$ <things>.", "<name> starts with $<sum>$ <things>."),
            step("r = p - c", "That leaves $<sum>$ <things>.", "Afterwards $<sum>$ <things> remain."),
        ),
        ("<name> has <answer> <things> left.", *ANSWER_IS),
    ),
    Exercise(
        {"a": SMALL, "b": SMALL, "c": SMALL},
        (
            "<name> has <a> <things>, finds <b> more, and shares them all equally among <c> friends. "
            "How many does each friend get?",
            "<name> collects <a> <things> on Monday and <b> on Tuesday, and gives them to <c> friends in "
            "equal shares. How many does each friend get?",
        ),
        (
            step(
                "p = a + b", "Altogether there are $<sum>$ <things>.", "<name> has $<sum>$ <things> in all."
            ),
            step("r = p / c", "One share is $<sum>$ <things>.", "Sharing equally gives $<sum>$ each."),
        ),
        ("Each friend gets <answer> <things>.", *ANSWER_IS),
    ),
    Exercise(
        {"a": ANY, "b": SMALL, "c": SMALL},
        (
            "A bus has <a> passengers. At the next stop <b> get off and <c> get on. How many are there now?",
            "There are <a> people on a tram. At the market <b> get off, and then <c> get on. "
            "How many passengers are there now?",
        ),
        (
            step(
                "p = a - b", "First, $<sum>$ passengers stay on.", "The number who stay on board is $<sum>$."
            ),
            step(
                "r = p + c", "With the new passengers there are $<sum>$.", "Adding those who get on, $<sum>$."
            ),
        ),
        ("There are now <answer> passengers.", *ANSWER_IS),
    ),
    Exercise(
        {"a": SMALL, "b": SMALL, "c": SMALL, "d": (10, 15, 20)},
        (
            "<name> has <d> dollars, and buys <a> notebooks at <b> dollars each and a pen for <c> dollars. "
            "How much money is left?",
            "<name> takes <d> dollars to a shop, and picks <a> notebooks at <b> dollars each and a pen for "
            "<c> dollars. How much is left after paying?",
        ),
        (
            step("p = a * b", "The notebooks cost $<sum>$ dollars.", "For the notebooks, $<sum>$ dollars."),
            step("q = p + c", "With the pen, the total is $<sum>$ dollars.", "The bill is $<sum>$ dollars."),
            step("r = d - q", "That leaves $<sum>$ dollars.", "Afterwards $<sum>$ dollars remain."),
        ),
        ("<name> has <answer> dollars left.", *ANSWER_IS),
    ),
)

EQUATIONS = (
    Exercise(
        {"a": SMALL, "b": SMALL, "c": ANY},
        (
            "Solve $<a>x + <b> = <c>$.",
            "Find $x$ if $<a>x + <b> = <c>$.",
            "Which $x$ satisfies $<a>x + <b> = <c>$?",
        ),
        (
            step(
                "p = c - b", "Subtract <b> from both sides: $<a>x = <sum>$.", "Rearranging, $<a>x = <sum>$."
            ),
            DIVIDE_BY_A,
        ),
        X_IS,
    ),
    Exercise(
        {"a": SMALL, "b": SMALL, "c": ANY},
        (
            "Solve $<a>x - <b> = <c>$.",
            "Find $x$ if $<a>x - <b> = <c>$.",
            "Which $x$ satisfies $<a>x - <b> = <c>$?",
        ),
        (
            step("p = c + b", "Add <b> to both sides: $<a>x = <sum>$.", "Rearranging, $<a>x = <sum>$."),
            DIVIDE_BY_A,
        ),
        X_IS,
    ),
    Exercise(
        {"a": SMALL, "b": SMALL, "c": ANY},
        ("Solve $<a>(x - <b>) = <c>$.", "Find $x$ if $<a>(x - <b>) = <c>$."),
        (
            step("p = c / a", "Divide both sides by <a>: $x - <b> = <sum>$.", "Dividing, $x - <b> = <sum>$."),
            step("r = p + b", "Add <b> to both sides: $x = <sum>$.", "Rearranging, $x = <sum>$."),
        ),
        X_IS,
    ),
)

FRACTIONS = (
    Exercise(
        {"a": SMALL, "b": SMALL, "c": SMALL, "d": (11, 13, 17, 19)},
        (
            r"Work out $\frac{<a>}{<d>} + \frac{<b>}{<d>} - \frac{<c>}{<d>}$.",
            r"Write $\frac{<a>}{<d>} + \frac{<b>}{<d>} - \frac{<c>}{<d>}$ as one fraction.",
        ),
        (
            step(
                "p = a + b",
                "The denominators match, so add the first two numerators: $<sum>$.",
                "The first two numerators add up to $<sum>$.",
            ),
            step("r = p - c", "Subtract the third numerator: $<sum>$.", "Taking away the last one, $<sum>$."),
        ),
        ("The denominator stays the same, so the result is <answer>.", *ANSWER_IS),
        r"\frac{<r>}{<d>}",
    ),
    Exercise(
        {"a": (2, 3, 4), "b": (3, 5, 7), "c": ANY},
        (
            r"<name> has <c> <things> and gives $\frac{<a>}{<b>}$ of them to a friend. How many are left?",
            r"<name> takes $\frac{<a>}{<b>}$ of the <c> <things> out of a box. How many are left in the box?",
        ),
        (
            step(
                "p = c / b",
                "One equal part is $<sum>$ <things>.",
                r"First, $\frac{1}{<b>}$ of them is $<sum>$.",
            ),
            step(
                "q = p * a",
                "The parts that go make $<sum>$ <things>.",
                r"So $\frac{<a>}{<b>}$ of them is $<sum>$.",
            ),
            step("r = c - q", "That leaves $<sum>$ <things>.", "Afterwards $<sum>$ <things> remain."),
        ),
        ("There are <answer> <things> left.", *ANSWER_IS),
    ),
)

EXERCISES = (*WORD_PROBLEMS, *EQUATIONS, *FRACTIONS)
