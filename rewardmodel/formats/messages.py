"""Rows that hold a conversation, with the labels, the outcome and the group that came with it."""

import json
from collections.abc import Mapping
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Rating
from rewardmodel.formats import chat, plain, prm800k
from rewardmodel.formats.containers.rows import check_nesting
from rewardmodel.formats.entries import Entry, Record, Sample
from rewardmodel.formats.keys import Fields, usual_names
from rewardmodel.formats.literals import listed_values, parsed
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.formats.paths import key_of
from rewardmodel.text.conversations import Conversation, Role, are_messages

# What agent benchmarks call these. They count only in a conversation that lacks ours.
USUAL_NAMES = {"ratings": ("step_labels",), "group": ("task_id",), "reward": ("final_label",)}
# Before a judge's name in `labeler`, so that the row says that a model made it, and which.
JUDGE = "model:judge:"

NOT_THE_AGENTS = Note(
    "Failures that are not on an agent's turn", "Only its turns are rated, so these stay in the metadata."
)
PICTURES = Note(
    "Conversations with pictures, sound or files", "Labelers and models see only a word such as [image]."
)


def take(fields: Fields, notes: Notes) -> Conversation | None:
    """If the row's solution is a conversation, put its problem, steps and ratings under the plain keys."""
    values = fields.values
    found = _find(fields)
    if found is None:
        return None
    messages, keys = found
    conversation = Conversation(messages, values.get("tools"), values.get("system"))
    check_nesting(conversation.record())
    if not conversation.steps:
        return None
    is_lone = conversation.lone_reply() is not None
    if is_lone and all(values.get(key) is None for key in chat.CONVERSATION_KEYS):
        return None
    for key in keys:
        fields.use(key, "messages")
    for key in {"tools", "system"} & values.keys():
        fields.use(key, key)
    for ours, usual in USUAL_NAMES.items():
        theirs = next((key for key in usual if fields.find(key) is not None), None)
        if theirs and fields.lacks(ours):
            fields.rename(theirs, ours, values[theirs])
    _set_problem(fields, conversation)
    values["steps"] = conversation.steps
    values["ratings"] = _ratings(fields, conversation) or _failures(fields, conversation, notes)
    if conversation.has_media:
        notes.add(PICTURES)
    return conversation


def _find(fields: Fields) -> tuple[list[Any], list[str]] | None:
    """The row's messages, and the keys that hold them."""
    values = fields.values
    if fields.lacks("completion"):
        for key in chat.KEYS:
            if are_messages(messages := parsed(values.get(key))):
                return messages, [key]
    # Trainers keep the prompt apart from what was generated.
    prompt = next(
        (key for key in ("problem", *usual_names("problem")) if are_messages(values.get(key))), None
    )
    reply: Any = values.get("completion")
    if prompt and isinstance(reply, str) and not chat.exchange(chat.turns(values[prompt]) or []):
        reply = [{"role": "assistant", "content": reply}]
    if not are_messages(reply) or values.get("steps") is not None:
        return None
    return ([*values[prompt], *reply], [prompt, "completion"]) if prompt else (reply, ["completion"])


def _set_problem(fields: Fields, conversation: Conversation) -> None:
    """The user's opening words are the problem, unless the row says outright what is."""
    if not fields.lacks("problem"):
        name = fields.names.get("problem", "problem")
        if fields.mapping.get(key_of(name), key_of(name)) == "problem" or not conversation.opening_words:
            return
        if name in fields.row.value:
            fields.set_aside[name] = fields.row.value[name]
    if not conversation.problem:
        raise Refusal("the conversation has no turn by a user, so give the row a `problem`")
    fields.names.pop("problem", None)
    fields.values["problem"] = conversation.problem


def _ratings(fields: Fields, conversation: Conversation) -> list[Any] | None:
    """One for each of the leading steps, whether they came by step, by message, or inside the messages."""
    name, given = fields.names.get("ratings", "rating"), parsed(fields.values.get("ratings"))
    step_of = {turn.message: turn.step for turn in conversation.turns if turn.step is not None}
    if given is None:
        given = {index: message.get("rating") for index, message in enumerate(conversation.messages)}
    elif not isinstance(given, Mapping):
        given = listed_values(given)
        if not isinstance(given, list):
            raise Refusal(f"`{name}` should be a list of ratings, or an object by each message's index")
        if len(step_of) < len(given) == len(conversation.messages):
            given = dict(enumerate(given))
        elif len(given) > len(step_of):
            raise Refusal(f"`{name}` has {len(given)} values for {len(step_of)} assistant turns")
    if isinstance(given, Mapping):
        by_message, given = given, [None] * len(step_of)
        for index, rating in by_message.items():
            if rating is not None:
                step = step_of.get(int(index)) if str(index).strip().isdecimal() else None
                if step is None:
                    raise Refusal(
                        f"`{name}` rates message {index!s:.20}, which is not an assistant turn. "
                        "Messages count from 0, with the system prompt"
                    )
                given[step] = rating
    return _without_unrated_end(given)


def _without_unrated_end(ratings: list[Any]) -> list[Any] | None:
    return (
        ratings[: max((i + 1 for i, rating in enumerate(ratings) if rating is not None), default=0)] or None
    )


def _failures(fields: Fields, conversation: Conversation, notes: Notes) -> list[Any] | None:
    """AgentRx names the turns that failed, each with a category. It says nothing of the others."""
    failures = parsed(fields.find("failures"))
    if not (isinstance(failures, list) and all(isinstance(f, dict) and "step_number" in f for f in failures)):
        return None
    step_of = {
        str(conversation.messages[turn.message].get("index", turn.message + 1)): turn.step
        for turn in conversation.turns
        if turn.role is Role.ASSISTANT and turn.message is not None
    }
    ratings: list[Any] = [None] * len(conversation.steps)
    tags: list[list[Any]] = [[] for _ in ratings]
    for failure in failures:
        if (step := step_of.get(str(failure["step_number"]))) is None:
            notes.add(NOT_THE_AGENTS)
        else:
            ratings[step] = Rating.NEGATIVE
            tags[step] += filter(None, [failure.get("failure_category")])
    fields.used[fields.names["failures"]] = "ratings"
    if fields.lacks("tags"):
        fields.values["tags"] = tags
    return _without_unrated_end(ratings)


def write(entry: Entry, sample: Sample, record: Record | None = None) -> str:
    """A conversation, with any one label of it, as a line that imports again."""
    assert sample.conversation
    row = plain.row_of(entry, sample)
    if entry.problem == sample.conversation.problem:
        del row["problem"]
    if record:

        def for_each_step(values: list[Any] | None, blank: Any) -> list[Any] | None:
            return None if values is None else [*values, *[blank] * (len(sample.steps or ()) - len(values))]

        row["ratings"] = for_each_step(record.label().ratings(), None)
        row["tags"] = for_each_step(record.more.get("tags"), [])
        row["corrected_steps"] = for_each_step(record.more.get("corrected_steps"), None)
        row["labeler"] = _labeler(record)
    stated = {key: value for key, value in row.items() if value is not None}
    return json.dumps(stated | plain.metadata_beside(stated, entry.metadata)) + "\n"


def _labeler(record: Record) -> str | None:
    if record.more.get("method") != AutolabelMethod.JUDGE:
        return None if record.labeler == prm800k.UNKNOWN_LABELER else record.labeler
    name = record.more["model_name"] or ("" if prm800k.is_nameless(record.labeler) else record.labeler)
    return JUDGE + name if name else prm800k.nameless("model", AutolabelMethod.JUDGE)
