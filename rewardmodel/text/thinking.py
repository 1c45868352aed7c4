"""Tells a model's thinking from its reply, in the tags of any known family of models."""

import re
from typing import NamedTuple


class _Tags(NamedTuple):
    opener: re.Pattern[str]
    closer: re.Pattern[str]
    any: re.Pattern[str]


def _tags(opener: str, closer: str, *others: str) -> _Tags:
    # A tag between two backticks is being talked about.
    patterns = opener, closer, "|".join([closer, opener, *others])
    return _Tags(*(re.compile(rf"(?<!`)(?:{tag})|(?:{tag})(?!`)") for tag in patterns))


_XML_NAME = r"(?i:(?:[a-z]{1,20}[:_])?(?:think(?:ing)?|thoughts?))"
_CHANNEL = r"(?:<\|end\|>\s{0,9})?(?:<\|start\|>assistant\s{0,9})?<\|channel\|>"
_MESSAGE = r"[^<]{0,99}(?:<\|constrain\|>[^<]{0,99})?<\|message\|>"
_FAMILIES = (
    _tags("<think>", "</think>"),  # DeepSeek, Qwen and most others
    _tags(f"<{_XML_NAME}>", f"</{_XML_NAME}>"),  # Claude, EXAONE, Seed
    _tags(r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    _tags("◁think▷", "◁/think▷"),  # Kimi
    _tags(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThoughts, Sky-T1
    _tags(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    # gpt-oss, and the same when it was decoded without its special tokens.
    _tags(f"{_CHANNEL}analysis{_MESSAGE}", f"{_CHANNEL}final{_MESSAGE}", rf"{_CHANNEL}\w++{_MESSAGE}"),
    _tags(r"\Aanalysis(?=[A-Z])", "assistantfinal", r"\Aanalysis", "assistantanalysis"),
)
# Every tag holds one of these. Most completions have none, and looking for them is far quicker.
_HINT = re.compile(r"th(?:ink(?:ing)?|oughts?)[]>|▷]")
_OTHER_HINTS = ("<|channel|>", "analysis", "assistantfinal")


def split_thinking(completion: str) -> tuple[str, str]:
    """Split a completion into its thinking and its reply. Thinking that is never closed runs to the end."""
    tags = _family(completion)
    if tags is None:
        return "", completion.strip()
    start = reply_start(completion)
    thinking, reply = completion[:start], completion[start:]
    if unclosed := tags.opener.search(reply):
        thinking, reply = thinking + reply[unclosed.start() :], reply[: unclosed.start()]
    return tags.any.sub("\n\n", thinking).strip(), reply.strip()


def reply_start(completion: str) -> int:
    """The position after the last closing tag. The opening one may have been in the prompt."""
    tags = _family(completion)
    return max((closer.end() for closer in tags.closer.finditer(completion)), default=0) if tags else 0


def blank_tags(completion: str) -> str:
    """The completion with spaces in place of its thinking tags, so that all else keeps its position."""
    tags = _family(completion)
    return tags.any.sub(lambda tag: " " * len(tag[0]), completion) if tags else completion


def _family(completion: str) -> _Tags | None:
    """The tags that a completion opens with, or else the first that it has. Any others in it are text."""
    lowered, opening = completion.lower(), completion.lstrip()
    if not (_HINT.search(lowered) or any(map(lowered.__contains__, _OTHER_HINTS))):
        return None
    opened = next((tags for tags in _FAMILIES if tags.opener.match(opening)), None)
    used = (tags for tags in _FAMILIES if tags.closer.search(completion) or tags.opener.search(completion))
    return opened or next(used, None)
