"""Rows as evaluation harnesses and trainers write them: nested keys, parallel lists and chat messages.

Everything here only fills what a row lacks, so the user's mapping and our own keys come first.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import chat
from rewardmodel.formats.keys import SOLUTION_KEYS, Fields, usual_names
from rewardmodel.formats.literals import parsed
from rewardmodel.formats.paths import key_of

_LONGER_CHAT = "is neither a question in text alone, nor a conversation with an agent's turns to rate"


class Layout(NamedTuple):
    """A harness's rows, known by `marks`: the keys that they all have, each with its type."""

    name: str
    marks: Mapping[str, type]
    paths: Mapping[str, Sequence[str]]


LM_EVAL = Layout(
    "lm-evaluation-harness",
    {"doc": dict, "resps": list},
    {
        "problem": (
            *(f"doc.{key}" for key in ("problem", *usual_names("problem"), "input")),
            *("arguments.gen_args_0.arg_0", "arguments[0][0]"),
        ),
        # Some tasks' `target` is a whole worked solution.
        "answer": ("doc.answer", "target"),
        "solution": ("doc.solution",),
        "choices": ("doc.choices", "doc.options"),
        "completions": ("resps[0]",),
        "id": ("doc_id",),
    },
)
TORA = Layout(
    "ToRA or Qwen2.5-Math",
    {"question": str, "pred": list},
    {
        "answer": ("gt",),
        "solution": ("gt_cot",),
        "completions": ("response", "code"),
        "given_answer": ("pred",),
        "id": ("idx",),
    },
)

# Forks of ToRA's harness leave out one list or another.
LAYOUTS = (LM_EVAL, TORA, *(TORA._replace(marks={"gt": str, key: list}) for key in ("code", "response")))


def layout_of(fields: Fields) -> Layout | None:
    """The harness that wrote the row, unless the row has a problem and a solution under plainer names."""
    row = fields.row.value
    for layout in LAYOUTS:
        marks = layout.marks
        if marks.keys() <= row.keys() and all(isinstance(parsed(row[key]), marks[key]) for key in marks):
            own = [fields.names[key] for key in SOLUTION_KEYS if key in fields.names]
            unmapped = any(row.get(name) and key_of(name) not in fields.mapping for name in own)
            return None if unmapped and not fields.lacks("problem") else layout
    return None


def follow(layout: Layout, fields: Fields) -> None:
    for ours, paths in layout.paths.items():
        for path in paths:
            if fields.lacks(ours) and (value := fields.find(path)) not in (None, ""):
                if ours == "completions":
                    value = parsed(value)
                    # A multiple-choice task's replies are log-likelihoods.
                    if not (isinstance(value, list) and all(isinstance(text, str) for text in value)):
                        continue
                listed = any(isinstance(parsed(fields.values.get(key)), list) for key in SOLUTION_KEYS)
                if ours != "given_answer" or listed:
                    fields.adopt(path, ours, parsed(value) if ours == "given_answer" else value)


def unwrap(fields: Fields) -> None:
    """Turn chat messages and lists of samples into a problem's text and completions."""
    _unwrap_problem(fields)
    _unwrap_solutions(fields)
    if (fields.lacks("completion") or fields.lacks("problem")) and (key := _chat_key(fields)):
        _unwrap_chat(fields, key)


def _unwrap_problem(fields: Fields) -> None:
    for key in ("problem", *usual_names("problem")) if fields.lacks("problem") else ["problem"]:
        value = fields.values.get(key)
        # In a table a list is text, but elsewhere text is never a list.
        if (fields.row.columns or not isinstance(value, str)) and (turns := chat.turns(value)):
            if not (asked := chat.exchange(turns)):
                raise Refusal(f"`{fields.names[key]}` {_LONGER_CHAT}")
            fields.rename(key, "problem", asked.problem)
            _keep_the_rest(fields, asked)
            return


def _keep_the_rest(fields: Fields, exchange: chat.Exchange) -> None:
    if exchange.system:
        fields.set_aside.setdefault("system", exchange.system)
    if exchange.reply is not None and fields.lacks("completion"):
        fields.values["completion"] = exchange.reply


def _unwrap_solutions(fields: Fields) -> None:
    values = fields.values
    if values.get("steps") is not None:
        return
    # A server's `choices` are samples. A question's have no `message`.
    served = (
        ["choices"] if fields.find("choices[0].message") or fields.find("choices[0].finish_reason") else []
    )
    usual = [*usual_names("completions", "completion"), *served] if fields.lacks("completion") else []
    for key in ("completions", "completion", *usual):
        value = values.get(key)
        if isinstance(value, str):
            value = parsed(value)
            if key == "completion" and not (fields.row.columns and _are_solutions(value)):
                continue
        if isinstance(value, list | dict) and (replies := chat.replies(value)):
            if key != "completions" and values.get("completions") is not None:
                return
            alone = len(replies) == 1 and key != "completions" and not _has_parallel_lists(values)
            texts, cut = [reply.text for reply in replies], [reply.truncated for reply in replies]
            fields.rename(key, "completion" if alone else "completions", texts[0] if alone else texts)
            if any(cut) and fields.lacks("truncated"):
                values["truncated"] = cut[0] if alone else cut
            return


def _are_solutions(value: Any) -> bool:
    """Whether a list in a cell holds solutions, as against being a solution that is a list of words."""
    replies = chat.replies(value) if isinstance(value, list) else None
    return bool(replies) and (bool(chat.turns(value)) or all(r.text.count(" ") > 3 for r in replies or ()))


def _has_parallel_lists(values: dict[str, Any]) -> bool:
    return any(
        isinstance(parsed(values.get(key)), list) for key in ("correct", "score", "id", "given_answer")
    )


def _chat_key(fields: Fields) -> str | None:
    return next((key for key in chat.KEYS if chat.turns(fields.values.get(key))), None)


def _unwrap_chat(fields: Fields, key: str) -> None:
    exchange = chat.exchange(chat.turns(fields.values[key]) or [])
    if exchange is None:
        if fields.lacks("problem"):
            raise Refusal(f"`{fields.names[key]}` {_LONGER_CHAT}")
        return
    if fields.lacks("problem"):
        fields.values["problem"] = exchange.problem
    elif exchange.reply is None:
        return
    if fields.lacks("completion") or exchange.reply is None:
        fields.use(key, "messages")
    _keep_the_rest(fields, exchange)
