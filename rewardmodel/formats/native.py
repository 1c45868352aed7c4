"""Stepmark's own format, which loses nothing: a row for each problem, then each solution, then each label."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, NonNegativeInt

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Mode, Split
from rewardmodel.core.validation import MAX_STEPS, Text, validated
from rewardmodel.formats import plain, prm800k
from rewardmodel.formats.containers.rows import check_nesting
from rewardmodel.formats.entries import Entry, Judged, Sample
from rewardmodel.labels.tags import clean_tags
from rewardmodel.text.conversations import Conversation

VERSION = 1
KEY = "stepmark_format"


class ProblemRow(BaseModel):
    reference_solution: Text | None = None
    retired: bool = False
    metadata: dict[str, Any] = {}
    group: plain.Group = None


class ConversationRow(BaseModel):
    messages: list[dict[str, Any]] | None = None
    tools: Any = None
    system: Any = None

    def conversation(self) -> Conversation | None:
        check_nesting(vars(self))
        return Conversation(self.messages, self.tools, self.system) if self.messages else None


class GoldAnswer(BaseModel):
    first_errors: list[NonNegativeInt]
    explanation: Text
    use: Literal["hidden", "screening"]
    active: bool


class Ruling(BaseModel):
    decision: Literal["accept", "reject", "overrule"]
    note: Text
    created_at: AwareDatetime


class SolutionRow(BaseModel):
    completion: Text = ""


class AboutSolution(BaseModel):
    grade_source: Literal["pending", "grader", "imported", "admin"]
    gold: GoldAnswer | None = None
    rulings: list[Ruling] = []


class AboutLabel(BaseModel):
    """The fields have the names of an annotation's columns. An alias is the key in the file."""

    source: Literal["human", "model", "simulated"]
    method: AutolabelMethod | Literal[""] = Field(alias="way")
    model_name: Text = Field(alias="maker")
    labeler: Text
    kind: Literal["work", "ruling", "gold", "screening"]
    generation: Annotated[int, Field(ge=prm800k.SCREENING_GENERATION, lt=2**31)] | None
    instructions_version: Annotated[int, Field(ge=0, lt=2**31)] | None
    counted: bool
    superseded: bool
    standing: Literal["unreviewed", "upheld", "set-aside"]
    gold_agrees: bool | None
    comment: Text
    notes: dict[str, Text]
    tags: list[Annotated[list[Text], AfterValidator(clean_tags)]] | None = None
    corrected_steps: list[Text | None] | None = None


class LabelRow(BaseModel):
    split: Split
    steps: list[Text] = Field(max_length=MAX_STEPS)
    mode: Mode
    record: dict[str, Any]


def recognises(row: dict[str, Any]) -> bool:
    return KEY in row


def read(row: dict[str, Any]) -> Entry:
    if row.get(KEY) != VERSION:
        raise Refusal(f"`{KEY}` is {row.get(KEY)!r:.20}, and this release reads {VERSION}")
    if row.get("row") == "label":
        return _read_label(row)
    if row.get("row") not in ("problem", "solution"):
        raise Refusal("`row` should be problem, solution or label")
    about = validated(ProblemRow, row)
    known = {key: value for key, value in row.items() if key in plain.KEYS}
    conversation = validated(ConversationRow, row).conversation()
    entry = plain.read(known | ({"steps": conversation.steps} if conversation else {}), about.metadata)
    entry.reference_solution, entry.retired, entry.group = (
        about.reference_solution,
        about.retired,
        about.group,
    )
    for sample in entry.samples:
        sample.conversation = conversation
        more = validated(AboutSolution, row)
        if more.gold and max(more.gold.first_errors, default=-1) >= len(sample.steps or ()):
            raise Refusal("`gold.first_errors` names a step that the solution does not have")
        sample.completion, sample.more = validated(SolutionRow, row).completion, more.model_dump()
    return entry


def _read_label(row: dict[str, Any]) -> Entry:
    given = validated(LabelRow, row)
    entry = prm800k.read(given.record)
    # The record's own answer may have been corrected since, and the problem's row has the present one.
    entry.answer, entry.reference_solution, entry.split = None, None, given.split
    for sample in entry.samples:
        sample.conversation = validated(ConversationRow, row).conversation()
        sample.steps = sample.conversation.steps if sample.conversation else given.steps
        if record := sample.record:
            record.mode, record.more = given.mode, validated(AboutLabel, row).model_dump(mode="json")
    return entry


def counts(about: dict[str, Any]) -> bool:
    """False for a label that came late, was corrected, or was set aside by a ruling."""
    return about["counted"] and not about["superseded"] and about["standing"] != "set-aside"


def _line(kind: str, row: dict[str, Any]) -> str:
    return json.dumps({KEY: VERSION, "row": kind, **row}, default=str) + "\n"


def write_problem(entry: Entry) -> str:
    names = ("problem", "answer", "reference_solution", "split", "retired", "metadata")
    group = {} if entry.group is None else {"group": entry.group}
    return _line("problem", {name: getattr(entry, name) for name in names} | group)


def write_solution(entry: Entry, sample: Sample) -> str:
    more = {"completion": sample.completion, "step_probabilities": sample.probabilities, **sample.more}
    return _line("solution", plain.row_of(entry, sample) | more | {"metadata": entry.metadata})


def write_label(judged: Judged) -> str:
    entry, sample, [record, *_] = judged
    more = {
        field.alias or name: record.more[name]
        for name, field in AboutLabel.model_fields.items()
        if field.is_required() or record.more.get(name)
    }
    # The steps alone do not tell one conversation from another.
    more |= sample.conversation.record() if sample.conversation else {}
    about = _line("label", {"split": entry.split, "steps": sample.steps, "mode": record.mode, **more})
    return f'{about[:-2]}, "record": {prm800k.write(record.header, record.document)[:-1]}}}\n'
