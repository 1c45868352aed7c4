"""An agent's conversation. The agent's turns are the steps, and every other turn is context.

Messages may be OpenAI's, ShareGPT's or Anthropic's. They are kept as they came, and read as `Turn`s.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import digest, storable


class Role(StrEnum):
    SYSTEM = "system"
    TOOLS = "tools"
    """The definitions of the tools that the agent may call."""
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


ROLES = {
    **dict.fromkeys(("system", "developer"), Role.SYSTEM),
    **dict.fromkeys(("user", "human"), Role.USER),
    **dict.fromkeys(("assistant", "gpt", "model", "ai", "function_call", "tool_call"), Role.ASSISTANT),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), Role.TOOL),
}


AGENTS_HEADING = "Assistant:\n"


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    """Parsed JSON, or the text that the agent wrote if that is no JSON."""

    def __str__(self) -> str:
        return f"{self.name}({_as_text(self.arguments)})"


@dataclass(frozen=True)
class Turn:
    role: Role
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    tool: str = ""
    """Which tool gave a tool's turn, if that is known."""
    thinking: str = ""
    """Shown to labelers. As with a plain solution's, it is not rated and models do not read it."""
    step: int | None = None
    """Which step of the solution an agent's turn is, from 0. None for context."""
    message: int | None = None
    """The index of its message. A message with several tools' results makes several turns."""

    @property
    def content(self) -> str:
        """The text and the calls together. Steps are stored in this form, so it must not change."""
        return "\n".join(filter(None, [self.text, *map(str, self.calls)]))

    @property
    def heading(self) -> str:
        return f"Tool {self.tool}" if self.tool else self.role.capitalize()


class ModelInput(NamedTuple):
    """What a reward model or a judge reads."""

    problem: str
    steps: list[str]
    contexts: tuple[str, ...] = ()
    """For a conversation, the text before each step. It is read, and never rated."""


@dataclass(frozen=True)
class Conversation:
    """`system` is for a system prompt that stands beside the messages, as Anthropic's does."""

    messages: Sequence[Mapping[str, Any]]
    tools: Any = None
    system: Any = None

    def record(self) -> dict[str, Any]:
        """The keys of a file's row, which are also this class's arguments."""
        beside = {"tools": self.tools, "system": self.system}
        return {"messages": self.messages} | {key: v for key, v in beside.items() if v is not None}

    @cached_property
    def turns(self) -> list[Turn]:
        turns = [Turn(Role.SYSTEM, _text(self.system))] if self.system else []
        called: dict[str, str] = {}
        steps = 0
        for index, message in enumerate(self.messages):
            for turn in _turns(message, index, called):
                is_step = turn.role is Role.ASSISTANT
                if turn.role is Role.TOOL and not turn.tool and turns and len(turns[-1].calls) == 1:
                    turn = replace(turn, tool=turns[-1].calls[0].name)
                turns.append(replace(turn, step=steps if is_step else None, message=index))
                steps += is_step
        if tools := _listed(self.tools):
            after_system = next((i for i, turn in enumerate(turns) if turn.role is not Role.SYSTEM), 0)
            turns.insert(after_system, Turn(Role.TOOLS, "\n".join(map(_as_text, tools))))
        return turns

    @property
    def steps(self) -> list[str]:
        """The texts to rate."""
        return [turn.content for turn in self.turns if turn.step is not None]

    @property
    def opening(self) -> list[Turn]:
        """The turns before the agent's first."""
        return self.turns[: next((i for i, t in enumerate(self.turns) if t.step == 0), len(self.turns))]

    @property
    def opening_words(self) -> str:
        return "\n\n".join(turn.text for turn in self.opening if turn.role is Role.USER).strip()

    @property
    def problem(self) -> str:
        """The user's opening words. Where the agent speaks first, the user's reply stands in for them."""
        others = (turn.text for role in (Role.USER, Role.SYSTEM) for turn in self.turns if turn.role is role)
        return self.opening_words or next(filter(None, others), "")

    @property
    def has_media(self) -> bool:
        lists = (message["content"] for message in self.messages if isinstance(message.get("content"), list))
        return any(isinstance(b, Mapping) and b.get("type") in _MEDIA for blocks in lists for b in blocks)

    @property
    def digest(self) -> str:
        """The same steps after other context are another solution. The ids of calls make no difference."""
        return digest(self.steps, [(turn.role, turn.tool, turn.content) for turn in self.turns])

    def beside(self, problem: str) -> list[Turn]:
        """The turns to show under the problem's text, which leave out those that it would repeat."""
        repeated = len(self.opening) if problem == self.problem else 0
        return [t for i, t in enumerate(self.turns) if i >= repeated or t.role is not Role.USER]

    def model_input(self, problem: str = "") -> ModelInput:
        """The opening, and each step after the turns that led to it. `problem` is for an opening without one.

        What follows the last step is left out: it comes too late to bear on any of them.
        """
        opening = self.opening
        if not self.opening_words and problem not in ("", self.problem):
            opening = [*opening, Turn(Role.USER, problem)]
        between: list[list[Turn]] = [[]]
        for turn in self.turns[len(self.opening) :]:
            if turn.step is None:
                between[-1].append(turn)
            else:
                between.append([])
        contexts = (f"{_transcript(turns)}\n{AGENTS_HEADING}".lstrip() for turns in between[:-1])
        return ModelInput(_transcript(opening), self.steps, tuple(contexts))

    def lone_reply(self) -> str | None:
        """The agent's text if the conversation is only a question and a reply, with no tools in it."""
        roles = [turn.role for turn in self.turns if turn.role not in (Role.SYSTEM, Role.USER)]
        last = self.turns[-1] if roles == [Role.ASSISTANT] else None
        return last.text if last and last.step == 0 and not last.calls else None


def are_messages(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and all(isinstance(item, Mapping) and ("role" in item or "from" in item) for item in value)
    )


def _transcript(turns: Sequence[Turn]) -> str:
    return "\n".join(f"{turn.heading}:\n{turn.content}" for turn in turns)


def _turns(message: Mapping[str, Any], index: int, called: dict[str, str]) -> Iterator[Turn]:
    """A message's turns. `called` holds the tool of each call so far, by the call's id."""
    speaker = str(message.get("role") or message.get("from")).strip().lower()
    if speaker not in ROLES:
        raise Refusal(f"message {index} is from {speaker!r:.40}, and not from {', '.join(ROLES)}")
    role = ROLES[speaker]
    content = next((message[key] for key in ("content", "value", "text") if message.get(key) is not None), "")
    if role is Role.ASSISTANT:
        yield _agents_turn(message, content, called, is_call=speaker.endswith("_call"))
    elif role is Role.TOOL:
        tool = message.get("name") or called.get(str(message.get("tool_call_id")), "")
        yield Turn(role, _text(content), tool=_as_text(tool))
    else:
        # Anthropic's tools answer inside a user's message.
        results, rest = _blocks(content, "tool_result")
        for result in results:
            text = _text(result.get("content"))
            tool = called.get(str(result.get("tool_use_id")), "")
            yield Turn(Role.TOOL, f"Error: {text}" if result.get("is_error") else text, tool=tool)
        if rest or not results:
            yield Turn(role, _text(rest))


def _agents_turn(message: Mapping[str, Any], content: Any, called: dict[str, str], is_call: bool) -> Turn:
    given, content = _blocks(content, "tool_use", "server_tool_use")
    thoughts, content = _blocks(content, "thinking", "redacted_thinking")
    given += _listed(message.get("tool_calls")) + _listed(message.get("function_call"))
    # ShareGPT writes a call as the turn's text.
    if is_call and all(isinstance(call, dict) and "name" in call for call in _listed(content)):
        given, content = given + _listed(content), ""
    calls = []
    for call in given:
        call = call if isinstance(call, Mapping) else {"arguments": call}
        named = call["function"] if isinstance(call.get("function"), Mapping) else call
        arguments = _json(named.get("arguments", named.get("input")))
        calls.append(ToolCall(_as_text(named.get("name") or ""), "" if arguments is None else arguments))
        if call.get("id"):
            called[str(call["id"])] = calls[-1].name
    thinking = [message.get("reasoning_content") or message.get("reasoning")]
    thinking += [block.get("thinking") for block in thoughts]
    text = _text(content or message.get("refusal"))
    return Turn(Role.ASSISTANT, text, tuple(calls), thinking=_text(thinking))


def _blocks(content: Any, *types: str) -> tuple[list[Any], Any]:
    """The content's blocks of these types, and the rest of it."""
    if not isinstance(content, list):
        return [], content
    wanted = [isinstance(block, Mapping) and block.get("type") in types for block in content]
    found = [block for block, is_wanted in zip(content, wanted, strict=True) if is_wanted]
    return found, [block for block, is_wanted in zip(content, wanted, strict=True) if not is_wanted]


_MEDIA = ("image", "image_url", "input_image", "input_audio", "audio", "video", "file", "document")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, Mapping) and isinstance(content.get("text"), str) and "type" in content:
        content = content["text"]
    elif isinstance(content, Mapping) and content.get("type") in _MEDIA:
        content = f"[{content['type']}]"
    return "" if content is None else _as_text(content).strip()


def _as_text(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def _json(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _listed(value: Any) -> list[Any]:
    value = _json(value)
    return value if isinstance(value, list) else [value] if value else []
