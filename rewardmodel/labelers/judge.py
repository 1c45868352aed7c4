"""LLM-as-a-judge: a chat model reasons about a solution, and names its first wrong step."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from rewardmodel.core.records import first_error
from rewardmodel.core.settings import setting
from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Generator, Reply, Request
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers import Ratings, Subject, up_to
from rewardmodel.labels.panel import FirstError, plurality
from rewardmodel.text.conversations import AGENTS_HEADING
from rewardmodel.text.thinking import split_thinking

RUBRIC = "Check this solution step by step, and find the first step that is wrong."
LAST_LINE = 'End with the line "First wrong step: N", with that step\'s number, or "First wrong step: none".'
ABOUT_A_CONVERSATION = (
    "This solution is an agent's conversation. The numbered steps are the agent's turns, and only those "
    "are judged. The turns of the system, the user and the tools are there for you to read."
)
MAX_VOTES = 32
_VERDICT = re.compile(
    r"first wrong step(?: is)?[ :*$]+(?:\\boxed\{)?(?:step )?(-1|\d{1,4}|none)\b(?![.,-]\d| or\b)", re.I
)
Key = TypeVar("Key")


class JudgeSettings(GeneratorSettings, frozen=True):
    instruction: str = setting(
        RUBRIC,
        "Rubric",
        "What counts as a wrong step. The solution follows it, and then the form of the answer.",
        max_length=20_000,
        json_schema_extra={"lines": 6},
    )
    examples: str = setting(
        "",
        "Examples",
        "Solutions with the verdicts that you want, in any form. They follow the rubric.",
        max_length=100_000,
        json_schema_extra={"lines": 4},
    )
    votes: int = setting(
        1,
        "Votes",
        "Replies for each solution. How far they agree is the judge's confidence.",
        ge=1,
        le=MAX_VOTES,
    )

    def asks_like(self, other: "JudgeSettings") -> bool:
        """Whether both are one version of a judge. Within one, its server and decoding may change."""
        defining = {"generator_model", "instruction", "examples", "votes"}
        return self.model_dump(include=defining) == other.model_dump(include=defining)


@dataclass(frozen=True)
class Judgement:
    """All of a judge's replies on one solution."""

    votes: list[FirstError]
    """Of the replies that named a step, or none."""
    reasoning: str
    """A reply that gave the verdict, or else the first one."""
    refusal: str
    """The server's message, if it gave no reply at all."""
    prompt_tokens: int
    completion_tokens: int

    @property
    def first_error(self) -> FirstError:
        return plurality(Counter(self.votes))


def prompt(settings: JudgeSettings, subject: Subject) -> str:
    parts = [
        settings.instruction or RUBRIC,
        *([f"Examples:\n{settings.examples}\n\nNow the solution to check."] if settings.examples else []),
        f"{ABOUT_A_CONVERSATION}\n\n{subject.problem}"
        if subject.contexts
        else f"Problem:\n{subject.problem}",
    ]
    for number, (step, context) in enumerate(zip_longest(subject.steps, subject.contexts, fillvalue=""), 1):
        parts += filter(None, [context.removesuffix(AGENTS_HEADING).strip(), f"Step {number}:\n{step}"])
    return "\n\n".join([*parts, LAST_LINE])


def ask(
    subjects: Iterable[tuple[Key, Subject]], generator: Generator, settings: JudgeSettings
) -> Iterator[tuple[Key, Judgement] | None]:
    """Yield each subject's key with its judgement as it comes in, and None now and then while waiting."""

    def request(key: Key, subject: Subject) -> Request:
        text = prompt(settings, subject)
        messages = [{"role": "user", "content": text}]
        return Request((key, len(subject.steps)), messages, settings.votes, prompts.seed(settings.seed, text))

    so_far: dict[Key, list[Reply]] = defaultdict(list)
    for asked, replies in generator.generate(request(*pair) for pair in subjects):
        key, steps = asked.key
        so_far[key] += replies
        is_complete = len(so_far[key]) >= settings.votes or any(reply.refusal for reply in replies)
        yield (key, _judgement(so_far.pop(key), steps)) if is_complete else None


def _judgement(replies: list[Reply], steps: int) -> Judgement:
    answered = [reply for reply in replies if not reply.refusal]
    read = [(first_error(found), reply) for reply in answered if (found := ratings(reply, steps))]
    votes = [vote for vote, _ in read]
    best = next((reply for vote, reply in read if vote == plurality(Counter(votes))), replies[0])
    return Judgement(
        votes=votes,
        reasoning="\n\n".join(filter(None, [best.thinking.strip(), best.text.strip()])),
        refusal="" if answered else replies[0].refusal,
        prompt_tokens=sum(reply.prompt_tokens for reply in replies),
        completion_tokens=sum(reply.tokens for reply in replies),
    )


def ratings(reply: Reply, steps: int) -> Ratings | None:
    """The ratings that a reply's verdict stands for. None if it has no verdict, or names no real step."""
    # Some servers put a whole reply among the reasoning.
    said = split_thinking(reply.text)[1] if reply.text.strip() else reply.thinking.strip().rpartition("\n")[2]
    verdicts = _VERDICT.findall(said)
    if reply.truncated or not verdicts:
        return None
    if verdicts[-1].casefold() in ("none", "-1"):
        return up_to(None, steps)
    return up_to(int(verdicts[-1]) - 1, steps) if 1 <= int(verdicts[-1]) <= steps else None
