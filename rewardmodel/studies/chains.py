"""Practice problems for the studies: chains of clock arithmetic, in which any step can be checked exactly.

With only twelve possible answers, and products that lose information, wrong working often ends well.
"""

import operator
import re
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from rewardmodel.labelers import Ratings, up_to

MODULUS = 12
NUMBERS = range(2, MODULUS)
WORDS = {"+": "add", "-": "subtract", "*": "multiply by"}
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Family(NamedTuple):
    """A kind of problem. Each has one of the `lengths`, and holds the sign `needs` if that is given."""

    name: str
    signs: str
    lengths: range
    needs: str = ""


HOME = Family("sums and products", "+*", range(3, 6))
# The generator learns these too, but no reward model is given a label on one.
FOREIGN = (
    Family("longer chains", HOME.signs, range(6, 8)),
    Family("with subtraction", "+-*", HOME.lengths, needs="-"),
)


class Chain(NamedTuple):
    family: str
    problem: str
    steps: tuple[str, ...]
    """The one sound solution."""
    answer: str


def draw(
    family: Family, count: int, random: Random, taken: set[str], rarest: float | None = None
) -> list[Chain]:
    """Draw `count` problems whose texts are not in `taken`, and add their texts to it.

    With `rarest`, facts have a long-tailed distribution, as in real text: the rarest comes up that often for
    each time that the commonest does. Otherwise all are equally likely.
    """
    chains: list[Chain] = []
    while len(chains) < count:
        signs = random.choices(family.signs, k=random.choice(family.lengths))
        chain = _chain(family, signs, random, rarest)
        if chain.problem not in taken and family.needs in ("", *signs):
            taken.add(chain.problem)
            chains.append(chain)
    return chains


@cache
def _frequencies(value: int, sign: str, rarest: float) -> list[float]:
    return [rarest ** Random(f"{value}{sign}{number}").random() for number in NUMBERS]


def _chain(family: Family, signs: Sequence[str], random: Random, rarest: float | None) -> Chain:
    value = random.randrange(MODULUS)
    problem, steps = f"Counting modulo twelve, start with {value}", []
    for sign in signs:
        [number] = random.choices(NUMBERS, _frequencies(value, sign, rarest) if rarest else None)
        result = OPERATIONS[sign](value, number) % MODULUS
        problem += f", {WORDS[sign]} {number}"
        steps.append(f"{value} {sign} {number} ≡ {result}")
        value = result
    return Chain(family.name, problem, (*steps, f"The answer is {value}"), str(value))


def answer_of(steps: Sequence[str]) -> str | None:
    stated = re.fullmatch(r"The answer is (\d+)", steps[-1]) if steps else None
    return stated[1] if stated else None


def check(chain: Chain, steps: Sequence[str]) -> Ratings:
    """Rate the steps exactly, up to the first error. After a sound prefix, only one next step is sound."""
    error = next((i for i, step in enumerate(steps) if chain.steps[i : i + 1] != (step,)), None)
    return up_to(error, len(steps))
