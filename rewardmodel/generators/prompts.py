"""The messages that ask for a solution, or for the rest of one."""

import re
from collections.abc import Sequence

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import digest
from rewardmodel.generators.interface import Request
from rewardmodel.generators.settings import GeneratorSettings

GO_ON = "Here is the beginning of a solution. Do not repeat it; write only the steps that come next."


def examples(text: str) -> list[tuple[str, str]]:
    pairs = []
    for block in filter(str.strip, re.split(r"^-{3,}\s*$", text.replace("\r\n", "\n"), flags=re.MULTILINE)):
        problem, _, solution = block.strip().partition("\n\n")
        if not solution:
            raise Refusal(f"The worked example {problem!r:.50} needs a blank line and then its solution.")
        pairs.append((problem, solution.strip()))
    return pairs


def solve(
    settings: GeneratorSettings, key: object, problem: str, n: int, prefix: Sequence[str] = (), first: int = 0
) -> Request:
    """`first` is how many samples came before, so that these get other seeds."""

    def ask(text: str) -> dict[str, str]:
        return {"role": "user", "content": f"{settings.instruction}\n\n{text}".strip()}

    messages = []
    for example, solution in examples(settings.examples):
        messages += [ask(example), {"role": "assistant", "content": solution}]
    begun = "".join(f"{step}\n" for step in prefix)
    if begun and (settings.prefill or not settings.generator_url):
        messages += [ask(problem), {"role": "assistant", "content": begun}]
    else:
        messages.append(ask(f"{problem}\n\n{GO_ON}\n\n{begun}" if begun else problem))
    return Request(key, messages, n, seed(settings.seed, problem, list(prefix), first))


def seed(*parts: object) -> int:
    """Within 31 bits, which every server takes."""
    return int(digest(*parts), 16) % 2**30


def after(prefix: Sequence[str], reply: str) -> str:
    """The reply without whatever it repeats of the prefix."""
    rest = reply.lstrip()
    for step in prefix:
        if not re.match(rf"{re.escape(step.strip())}[ \t]*(\r?\n|\Z)", rest):
            break
        rest = rest.removeprefix(step.strip()).lstrip()
    return rest
