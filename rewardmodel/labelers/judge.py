"""A chat model names the first wrong step."""

import re
from collections.abc import Iterator, Sequence

from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Generator, Reply, Request
from rewardmodel.labelers import Ratings, Subject, up_to
from rewardmodel.text.thinking import split_thinking

PROMPT = """Check this solution step by step, and find the first step that is wrong.

Problem:
{problem}

{steps}

End with the line "First wrong step: N", with that step's number, or "First wrong step: none"."""
_VERDICT = re.compile(
    r"first wrong step(?: is)?[ :*$]+(?:\\boxed\{)?(?:step )?(-1|\d{1,4}|none)\b(?![.,-]\d| or\b)", re.I
)


def label(
    subjects: Sequence[Subject], generator: Generator, seed: int = 0
) -> Iterator[tuple[int, Ratings | None]]:
    """Each subject's index with its ratings, or with None if the reply could not be understood."""

    def request(index: int, subject: Subject) -> Request:
        steps = "\n\n".join(f"Step {number}:\n{step}" for number, step in enumerate(subject.steps, start=1))
        text = PROMPT.format(problem=subject.problem, steps=steps)
        return Request(index, [{"role": "user", "content": text}], seed=prompts.seed(seed, text))

    for asked, replies in generator.generate(request(*pair) for pair in enumerate(subjects)):
        for reply in replies:
            yield asked.key, ratings(reply, len(subjects[asked.key].steps))


def ratings(reply: Reply, steps: int) -> Ratings | None:
    verdicts = _VERDICT.findall(split_thinking(reply.text)[1])
    if reply.truncated or not verdicts:
        return None
    if verdicts[-1].casefold() in ("none", "-1"):
        return up_to(None, steps)
    return up_to(int(verdicts[-1]) - 1, steps) if 1 <= int(verdicts[-1]) <= steps else None
