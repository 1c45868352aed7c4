"""The prompts that ask a generator for a solution, or to continue a prefix of one."""

import re
from collections.abc import Sequence

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import digest
from rewardmodel.generators.interface import Request
from rewardmodel.generators.settings import GeneratorSettings

CONTINUE_INSTRUCTION = (
    "Here is the beginning of a solution. Do not repeat it; write only the steps that come next."
)


def examples(text: str) -> list[tuple[str, str]]:
    """Parse few-shot examples into pairs of a problem and its solution."""
    pairs = []
    for block in filter(str.strip, re.split(r"^-{3,}\s*$", text.replace("\r\n", "\n"), flags=re.MULTILINE)):
        problem, _, solution = block.strip().partition("\n\n")
        if not solution:
            raise Refusal(f"The few-shot example {problem!r:.50} needs a blank line and then its solution.")
        pairs.append((problem, solution.strip()))
    return pairs


def solve(
    settings: GeneratorSettings, key: object, problem: str, n: int, prefix: Sequence[str] = (), first: int = 0
) -> Request:
    """Build the request for `n` solutions. `first` counts earlier samples, so that these get new seeds."""

    def ask(text: str) -> dict[str, str]:
        return {"role": "user", "content": f"{settings.instruction}\n\n{text}".strip()}

    messages = []
    for example, solution in examples(settings.examples):
        messages += [ask(example), {"role": "assistant", "content": solution}]
    prefill = "".join(f"{step}\n" for step in prefix)
    if prefill and (settings.prefill or not settings.generator_url):
        messages += [ask(problem), {"role": "assistant", "content": prefill}]
    else:
        messages.append(ask(f"{problem}\n\n{CONTINUE_INSTRUCTION}\n\n{prefill}" if prefill else problem))
    return Request(key, messages, n, seed(settings.seed, problem, list(prefix), first))


def seed(*parts: object) -> int:
    """A deterministic seed from JSON values, small enough for every server to accept."""
    return int(digest(*parts), 16) % 2**30


def after(prefix: Sequence[str], reply: str) -> str:
    """The reply without whatever it repeats of the prefix."""
    rest = reply.lstrip()
    for step in prefix:
        if not re.match(rf"{re.escape(step.strip())}[ \t]*(\r?\n|\Z)", rest):
            break
        rest = rest.removeprefix(step.strip()).lstrip()
    return rest
