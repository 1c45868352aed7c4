"""Short ways to write a conversation's messages, in OpenAI's form."""

import json
from typing import Any

Message = dict[str, Any]


def says(role: str, text: str) -> Message:
    return {"role": role, "content": text}


def calls(tool: str, /, **arguments: Any) -> Message:
    call = {"type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def returns(result: Any) -> Message:
    return says("tool", result if isinstance(result, str) else json.dumps(result))
