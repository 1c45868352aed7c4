"""Chat messages that amount to a problem and a completion."""

from typing import Any, NamedTuple

from rewardmodel.formats.literals import parsed

# ShareGPT's and others' names for OpenAI's roles.
_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}
KEYS = ("messages", "conversations", "conversation", "traj", "trajectory")
# With one of these, a row's assistant turns are the steps, however few they are.
CONVERSATION_KEYS = ("tools", "ratings", "step_labels")


class Turn(NamedTuple):
    role: str
    text: str | None
    """None if it has more than text, such as a picture or a tool call."""


class Exchange(NamedTuple):
    system: str
    problem: str
    reply: str | None


def turns(value: Any) -> list[Turn] | None:
    """The turns of a list of messages, or None for any other value."""
    messages = parsed(value)
    messages = [messages] if isinstance(messages, dict) else messages
    if not (isinstance(messages, list) and messages):
        return None
    if not all(
        isinstance(message, dict) and ("role" in message or "from" in message) for message in messages
    ):
        return None
    roles = [str(message.get("role") or message.get("from")).lower() for message in messages]
    return [Turn(_ROLES.get(role, role), text_of(m)) for role, m in zip(roles, messages, strict=True)]


def text_of(message: dict[str, Any]) -> str | None:
    """A message's text, after any reasoning, which goes into `<think>` tags."""
    if message.get("tool_calls") or message.get("function_call"):
        return None
    content = message.get("content", message.get("value", message.get("text"))) or ""
    thinking = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(content, list):
        if content and isinstance(content[0], dict) and content[0].get("type") == "thinking":
            thinking, content = content[0].get("thinking"), content[1:]
        parts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = "\n".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None
    if not isinstance(content, str):
        return None
    return f"<think>{thinking}</think>{content}" if isinstance(thinking, str) and thinking else content


def exchange(chat: list[Turn]) -> Exchange | None:
    """A chat with at most one assistant turn, at its end. None for a longer one, or one with tools."""
    reply = chat[-1] if chat[-1].role == "assistant" else None
    before = chat[:-1] if reply else chat
    if any(turn.text is None for turn in chat) or any(turn.role not in ("system", "user") for turn in before):
        return None
    system, problem = ("\n\n".join(t.text or "" for t in before if t.role == r) for r in ("system", "user"))
    return Exchange(system, problem, reply.text if reply else None)


class Reply(NamedTuple):
    text: str
    truncated: bool = False


def replies(value: Any) -> list[Reply] | None:
    """Samples as servers and trainers write them: texts, assistant turns, or choices with a finish reason."""
    items = value if isinstance(value, list) else [value]
    # Some harnesses keep a list for each request, and make one request.
    if len(items) == 1 and isinstance(items[0], list) and all(isinstance(item, str) for item in items[0]):
        items = items[0]
    if (chat := turns(value)) and any(turn.role != "assistant" for turn in chat):
        items = [value]
    found = [_reply(item) for item in items]
    return [reply for reply in found if reply] if found and all(found) else None


def _reply(item: Any) -> Reply | None:
    if isinstance(item, str):
        return Reply(item)
    if chat := turns(item):
        lone = exchange(chat)
        return Reply(lone.reply) if lone and lone.reply is not None else None
    if isinstance(item, list):
        return _reply(item[0]) if len(item) == 1 and isinstance(item[0], str) else None
    message = (item.get("message") or item) if isinstance(item, dict) else None
    if not isinstance(message, dict) or not message.keys() & {"content", "text"}:
        return None
    text = text_of(message)
    return None if text is None else Reply(text, item.get("finish_reason") == "length")
