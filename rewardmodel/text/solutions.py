"""A solution as scorers take it: raw text, or steps that are already split."""

from collections.abc import Sequence
from itertools import accumulate

from rewardmodel.core.errors import Refusal
from rewardmodel.text.steps import Splitter

Solution = tuple[str, str | Sequence[str]]


def split_solution(pair: Solution, splitter: Splitter) -> tuple[str, list[str], list[int]]:
    """Return the problem, the steps, and where each step ends in the completion."""
    match pair:
        case str(problem), str(completion):
            steps = splitter.split(completion).steps
            return problem, steps, splitter.ends(completion, steps)
        case str(problem), [*steps] if all(isinstance(step, str) for step in steps):
            return problem, steps, [end - 1 for end in accumulate(len(step) + 1 for step in steps)]
    raise Refusal(
        f"Give pairs of a problem and its solution, as text or as a list of steps, not {pair!r:.60}."
    )
