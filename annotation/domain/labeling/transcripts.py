"""A conversation as people read it: each step with the turns that lead up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rewardmodel.text.conversations import Role, Turn


class Step(NamedTuple):
    context: list[Turn]
    turn: Turn


@dataclass(frozen=True)
class Transcript:
    setup: list[Turn] = field(default_factory=list)
    """The system prompt and the tools' definitions, which hold for every step."""
    steps: list[Step] = field(default_factory=list)
    ending: list[Turn] = field(default_factory=list)
    """What follows the agent's last turn."""


def transcript(turns: Sequence[Turn]) -> Transcript | None:
    """None for a plain solution, which has no turns."""
    if not turns:
        return None
    found = Transcript()
    for turn in turns:
        if turn.step is not None:
            found.steps.append(Step(found.ending.copy(), turn))
            found.ending.clear()
        elif turn.role in (Role.SYSTEM, Role.TOOLS) and not found.steps:
            found.setup.append(turn)
        else:
            found.ending.append(turn)
    return found
