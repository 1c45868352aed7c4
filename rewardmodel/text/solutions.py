"""A solution as scorers take it: raw text, steps that are already split, or a conversation."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.text.conversations import Conversation, are_messages
from rewardmodel.text.steps import Splitter

Messages = Sequence[Mapping[str, Any]]
Pair = tuple[str, str | Sequence[str] | Conversation]
Solution = Pair | tuple[str, Messages] | Messages | Mapping[str, Any]


class SplitSolution(NamedTuple):
    problem: str
    steps: list[str]
    ends: list[int]
    """Where each step ends in the completion."""
    contexts: tuple[str, ...] = ()


def as_pair(solution: Solution) -> Pair:
    """A problem and its solution. Messages that are only a question and a reply are a plain completion."""
    given: Any = solution
    match given:
        case str(problem), str() | Conversation() as whole:
            return problem, whole
        case str(problem), [*steps] if all(isinstance(step, str) for step in steps):
            return problem, steps
        case str(problem), messages if are_messages(messages):
            conversation = Conversation(messages)
        case {"messages": messages} if are_messages(messages):
            problem = given.get("problem") or ""
            conversation = Conversation(messages, given.get("tools"), given.get("system"))
        case messages if are_messages(messages):
            problem, conversation = "", Conversation(messages)
        case _:
            raise Refusal(
                "Give pairs of a problem and its solution, as text, a list of steps or a list of messages, "
                f"not {solution!r:.60}."
            )
    reply = conversation.lone_reply()
    if reply is None or conversation.tools is not None:
        return problem, conversation
    return conversation.opening_words or problem or conversation.problem, reply


def split_solution(solution: Solution, splitter: Splitter) -> SplitSolution:
    problem, given = as_pair(solution)
    if isinstance(given, str):
        steps = splitter.split(given).steps
        return SplitSolution(problem, steps, splitter.ends(given, steps))
    read = given.model_input(problem) if isinstance(given, Conversation) else (problem, list(given), ())
    problem, steps, contexts = read
    return SplitSolution(problem, steps, [end - 1 for end in accumulate(len(s) + 1 for s in steps)], contexts)
