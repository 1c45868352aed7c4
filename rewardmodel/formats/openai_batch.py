"""OpenAI's batch files. A result does not repeat its problem, and has only the `custom_id` of its request."""

from collections.abc import Callable, Mapping
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import chat
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.keys import Fields
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.formats.paths import find

NAME = "OpenAI batch"
FAILED = Note("Requests that failed, and so gave no solution", "")
MATCHED = Note(
    "Results that were matched to a stored problem by their `custom_id`",
    "If these ids were used for other problems too, import the results together with their requests.",
)


def is_request(row: Any) -> bool:
    return isinstance(row, dict) and "custom_id" in row and isinstance(row.get("body"), dict)


def is_result(row: Any) -> bool:
    if not (isinstance(row, dict) and "custom_id" in row):
        return False
    response = row.get("response")
    return "body" in response if isinstance(response, dict) else response is None and bool(row.get("error"))


def failure(row: dict[str, Any]) -> str:
    """Why a result has no reply, or nothing if it has one."""
    status = find(row, "response.status_code")
    error = row.get("error") or find(row, "response.body.error")
    return str(find(error, "message") or error or (f"status {status}" if status not in (None, 200) else ""))


def id_in(metadata: Mapping[str, Any]) -> str | None:
    """The id by which a result may name the problem that has this metadata."""
    found = metadata.get("custom_id", metadata.get("id"))
    return None if found is None else str(found)


class Requests:
    """The problems that results may answer: those of the other files, or else those stored before."""

    def __init__(self, stored: Callable[[], Mapping[str, str]], notes: Notes) -> None:
        self._load, self._notes = stored, notes
        self._stored: Mapping[str, str] | None = None
        self._problems: dict[str, str | None] = {}

    def remember(self, entry: Entry) -> None:
        if (key := id_in(entry.metadata)) is not None:
            is_clear = self._problems.get(key, entry.problem) == entry.problem
            self._problems[key] = entry.problem if is_clear else None

    def problem(self, custom_id: str) -> str:
        if custom_id in self._problems:
            if problem := self._problems[custom_id]:
                return problem
            raise Refusal(f"two problems have the id {custom_id!r:.60}. Import one batch at a time")
        if self._stored is None:
            self._stored = self._load()
        if custom_id not in self._stored:
            raise Refusal(
                f"a batch result has no problem, and no single request or problem has its `custom_id` "
                f"{custom_id!r:.60}. Import the file of requests together with this one"
            )
        self._notes.add(MATCHED, custom_id)
        return self._stored[custom_id]


def read_request(fields: Fields) -> None:
    for path in ("body.messages", "body.input", "body.prompt"):
        if fields.lacks("problem") and (asked := fields.find(path)):
            # Earlier turns are worked examples, and the last is the question.
            turns = chat.turns(asked)
            last = next((turn.text for turn in reversed(turns or ()) if turn.role == "user"), None)
            fields.adopt(path, "problem", last if turns else asked)


def read_result(fields: Fields, requests: Requests) -> None:
    row = fields.row.value
    if fields.lacks("completions"):
        if choices := fields.find("response.body.choices"):
            fields.adopt("response.body.choices", "completions", choices)
        elif isinstance(output := fields.find("response.body.output"), list):
            # The Responses API lists a reply's reasoning and its message apart.
            messages = [item for item in output if find(item, "type") == "message"]
            fields.adopt("response.body.output", "completions", messages or [""])
            fields.values.setdefault("truncated", fields.find("response.body.status") == "incomplete")
    if fields.lacks("generator") and (model := fields.find("response.body.model")):
        fields.adopt("response.body.model", "generator", model)
    if fields.lacks("problem") and not any(chat.turns(row.get(key)) for key in ("prompt", "messages")):
        fields.values["problem"] = requests.problem(str(row["custom_id"]))
        fields.used["custom_id"] = "The request's id"
