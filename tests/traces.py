"""Conversations of a small support agent, in each of the forms that are imported."""

import json

TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": {"type": "object"}}}]
RESULT = "The parcel left the depot on Monday."
STEPS = ['find_order({"number": 7})', "It left on Monday.", "You are welcome."]


def openai(question="Where is order 7?", result=RESULT, reply=STEPS[1]):
    call = {"name": "find_order", "arguments": '{"number":7}'}
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
        {"role": "assistant", "content": reply},
        {"role": "user", "content": "Many thanks."},
        {"role": "assistant", "content": STEPS[2]},
    ]


def row(question="Where is order 7?", result=RESULT, **more):
    return {"messages": openai(question, result), "tools": TOOLS, **more}


SHAREGPT = {
    "system": "Be brief.",
    "tools": json.dumps(TOOLS),
    "conversations": [
        {"from": "human", "value": "Where is order 7?"},
        {"from": "function_call", "value": '{"name": "find_order", "arguments": {"number": 7}}'},
        {"from": "observation", "value": RESULT},
        {"from": "gpt", "value": STEPS[1]},
        {"from": "human", "value": "Many thanks."},
        {"from": "gpt", "value": STEPS[2]},
    ],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}],
    "tools": TOOLS,
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Where is order 7?"}]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "I should look it up.", "signature": "x"},
                {"type": "tool_use", "id": "t1", "name": "find_order", "input": {"number": 7}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": RESULT}]},
        {"role": "assistant", "content": [{"type": "text", "text": STEPS[1]}]},
        {"role": "user", "content": "Many thanks."},
        {"role": "assistant", "content": STEPS[2]},
    ],
}
