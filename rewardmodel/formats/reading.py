"""Files of any supported format, as entries whose solutions are split into steps."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.core.records import Split, Trajectory
from rewardmodel.core.validation import storable
from rewardmodel.formats import (
    chat,
    choices,
    cutting,
    extras,
    harnesses,
    keys,
    math_shepherd,
    messages,
    native,
    openai_batch,
    plain,
    prm800k,
    processbench,
    reference_answers,
    rejects,
    scored_samples,
    shards,
    slips,
    step_table,
    trl,
)
from rewardmodel.formats.containers.rows import Header, NoHeader, Row, check_nesting
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.keys import Fields
from rewardmodel.formats.notes import Notes
from rewardmodel.formats.paths import key_of, steps
from rewardmodel.formats.survey import Survey
from rewardmodel.labels.labels import label_from_ratings, trajectory
from rewardmodel.text.answers import final_answer
from rewardmodel.text.conversations import Conversation
from rewardmodel.text.steps import Splitter


class Format(StrEnum):
    PLAIN = "plain"
    PRM800K = "prm800k"
    PROCESSBENCH = "processbench"
    SCORED_SAMPLES = "scored-samples"
    TRL = "trl"
    MATH_SHEPHERD = "math-shepherd"
    NATIVE = "native"


# Formats whose keys are not mapped, and those whose rows can be put as plain ones.
EXACT = {Format.NATIVE: native, Format.PRM800K: prm800k}
TRANSLATED = {
    Format.PROCESSBENCH: processbench,
    Format.SCORED_SAMPLES: scored_samples,
    Format.TRL: trl,
    Format.MATH_SHEPHERD: math_shepherd,
}


@dataclass
class Reader:
    """Reads a file, a folder or several of them as one. It is good for one pass."""

    path: Path | Sequence[Path]
    splitter: Splitter = field(default_factory=Splitter)
    format: Format | None = None
    """Told from each row's keys when None."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    split: Split | None = None
    """For every problem, whatever the rows say."""
    skip: Callable[[Row, BadRow], None] | None = None
    """Is told of each bad row, which is then passed over."""
    splitter_chosen: bool = False
    """Whether the splitter was named for these files, so that their ratings are for its steps."""
    decimal_comma: bool | None = None
    """Whether an answer such as 2,5 is 2.5. With None, such an answer gets a note."""
    stored_problems: Callable[[], Mapping[str, str]] = dict
    """Gives problems by their ids, for batch results that come without their requests."""
    scratch: Path | None = None
    """A folder for unpacked copies."""

    formats: Counter[Format] = field(default_factory=Counter, init=False)
    """Of the rows that were read."""
    harnesses: set[str] = field(default_factory=set, init=False)
    files: list[str] = field(default_factory=list, init=False)
    survey: Survey = field(default_factory=Survey, init=False)
    notes: Notes = field(default_factory=Notes, init=False)
    unseen: set[str] = field(default_factory=set, init=False)
    """The mapped keys that no row has had so far."""

    def __iter__(self) -> Iterator[Entry]:
        self.unseen = set(self.mapping)
        self._requests = openai_batch.Requests(self.stored_problems, self.notes)
        splits: dict[int, Split] = {}
        rows = solutions = 0
        for shard, row in self._rows():
            rows += 1
            try:
                format, entry = self._entry(row)
                self._assign_split(entry, shard.split, splits)
            except Refusal as refusal:
                fault = BadRow(row.line, storable(f"{str(refusal).rstrip('.')}."))
                fault.args = (f"{shard.label}{fault}",)
                if self.skip is None:
                    raise fault from None
                # Tables may differ in their columns, so the bad rows of several come back as JSON.
                self.skip(row._replace(written=None) if shard.label and row.columns else row, fault)
                continue
            self.formats[format] += 1
            solutions += len(entry.samples)
            if shard.may_hold_requests:
                self._requests.remember(entry)
            if not solutions and format is Format.PLAIN and not openai_batch.is_request(row.value):
                self.survey.look_for_long_text(entry)
            yield entry
        if not rows:
            raise Refusal(" ".join(["The file has no rows.", *self.notes.sentences()]))
        if self.unseen:
            raise Refusal(f"No row has the mapped key `{min(self.unseen)}`.")
        if not solutions:
            self._warn_of_unused_text()

    def unused_text(self) -> list[str]:
        """The keys with long text that no meaning was given to, in rows without a solution."""
        return [name for name in self.survey.unused_long_text() if key_of(name) not in self.mapping]

    def _warn_of_unused_text(self) -> None:
        if unused := self.unused_text():
            listed = " and ".join(f"`{name:.80}`" for name in unused)
            self.notes.say(
                f"This has problems only, and long text in {listed} went unused. If it is solutions, "
                f"set its meaning in the preview, or import again with `--map '{unused[0]:.80}=completion'`."
            )

    def _assign_split(self, entry: Entry, of_its_file: Split | None, splits: dict[int, Split]) -> None:
        if self.split:
            entry.split = self.split
            return
        places = {"problem": hash(entry.problem)}
        if entry.group is not None:
            places["group"] = hash(("group", str(entry.group)))
        earlier = {name: splits[key] for name, key in places.items() if key in splits}
        entry.split = entry.split or (of_its_file and next(iter(earlier.values()), of_its_file))
        if entry.split:
            for name, first in earlier.items():
                if first != entry.split:
                    raise Refusal(f"an earlier row puts this {name} in {first}, not {entry.split}")
            splits |= dict.fromkeys(places.values(), entry.split)

    def _rows(self) -> Iterator[tuple[shards.Shard, Row]]:
        names = ("problem", "input", *keys.usual_names("problem"), *chat.KEYS)
        roots = {steps(path)[0] for path, ours in self.mapping.items() if ours == "problem" and steps(path)}
        header = Header(
            lambda cell: self.mapping.get(key_of(cell), key_of(cell)) in names or key_of(cell) in roots,
            "problem",
        )
        paths = [self.path] if isinstance(self.path, Path) else self.path
        try:
            for shard, row in shards.rows(paths, header, self.notes, self.scratch, self._lacks_a_problem):
                if self.files[-1:] != [shard.name]:
                    self.files.append(shard.name)
                if row.columns and not self.mapping and step_table.is_header(row.columns):
                    raise Refusal(
                        "This CSV export is for spreadsheets. Use the native format to move labels."
                    )
                if self.unseen and isinstance(row.value, dict):
                    self.unseen -= {
                        *map(key_of, row.columns or row.value),
                        *keys.nested(row.value, self.mapping),
                    }
                yield shard, row
        except NoHeader as fault:
            self.survey.look_at(dict.fromkeys(fault.columns))
            self.survey.record({name: key_of(name) for name in fault.columns if key_of(name) in plain.KEYS})
            raise

    def _lacks_a_problem(self, row: Row) -> bool:
        """Whether a record is no row of ours at all, as against a bad one."""
        probe = Reader((), format=self.format, mapping=self.mapping)
        probe._requests = self._requests
        try:
            probe._entry(row)
        except Refusal as refusal:
            return isinstance(refusal, _NoProblem)
        return False

    def _entry(self, row: Row) -> tuple[Format, Entry]:
        if row.fault or not isinstance(row.value, dict):
            raise Refusal(row.fault or "a row should be an object with keys")
        values = {key_of(name): value for name, value in row.value.items() if name != rejects.KEY}
        if format := self._told(EXACT, values):
            entry = EXACT[format].read(values)
        else:
            format, entry = self._plain(row)
        if entry.metadata:
            check_nesting(entry.metadata)
        for sample in entry.samples:
            cutting.cut(sample, self.splitter, self.splitter_chosen, self.notes)
        return format, entry

    def _told(self, formats: Mapping[Format, Any], values: dict[str, Any]) -> Format | None:
        if self.format:
            return self.format if self.format in formats else None
        for format, module in formats.items():
            if module.recognises(values):
                return format
        return None

    def _plain(self, row: Row) -> tuple[Format, Entry]:
        self.survey.look_at(row.value)
        fields = Fields(row, self.mapping)
        given = set(fields.values)
        if format := self._told(TRANSLATED, fields.values):
            fields.values = TRANSLATED[format].to_plain(fields.values)
        elif fields.is_plain():
            return Format.PLAIN, self._already_plain(fields)
        read = {*plain.KEYS, "solution", "choices", *(given - set(fields.values))}
        try:
            conversation = self._fill(fields)
            more = extras.take(fields, conversation is not None, self.notes)
        finally:
            self.survey.record(
                {name: ours for ours, name in fields.names.items() if ours in read} | fields.used
            )
        entry = self._read_plain(fields, conversation)
        extras.attach(more, entry)
        for name, shown in row.shown.items():
            if shown.note and name not in entry.metadata and not keys.is_read_as_stored(name, self.mapping):
                self.notes.add(shown.note, shown.value)
        return format or Format.PLAIN, entry

    def _already_plain(self, fields: Fields) -> Entry:
        """Read the commonest kind of row, without the slow search for other layouts."""
        self.survey.record({name: ours for ours, name in fields.names.items()})
        reference_answers.settle(fields, self.notes, self.decimal_comma)
        choices.note_if_missing(fields.values, self.notes)
        reference_answers.from_worked_solution(fields.values)
        return self._read_plain(fields)

    def _read_plain(self, fields: Fields, conversation: Conversation | None = None) -> Entry:
        values = fields.values
        entry = plain.read({key: values[key] for key in values if key in plain.KEYS}, fields.metadata())
        if isinstance(reference := values.get("solution"), str):
            entry.reference_solution = storable(reference)
        if conversation:
            entry.samples[0].conversation = conversation
        else:
            slips.check_backslashes(entry, fields, self.notes)
        return entry

    def _fill(self, fields: Fields) -> Conversation | None:
        """Bring what the row has under other names and in other shapes under our keys."""
        row = fields.row
        fields.adopt_usual_names()
        slips.drop_missing_values(fields)
        if layout := harnesses.layout_of(fields):
            self.harnesses.add(layout.name)
            harnesses.follow(layout, fields)
        elif openai_batch.is_request(row.value):
            openai_batch.read_request(fields)
        elif openai_batch.is_result(row.value):
            self.harnesses.add(openai_batch.NAME)
            openai_batch.read_result(fields, self._requests)
        if conversation := messages.take(fields, self.notes):
            reference_answers.settle(fields, self.notes, self.decimal_comma)
            return conversation
        harnesses.unwrap(fields)
        if fields.lacks("problem"):
            if "problem" in fields.values or (row.columns and "input" not in fields.values):
                raise Refusal("`problem` is empty")
            listed = ", ".join(f"`{name:.40}`" for name in list(row.value)[:12]) or "no keys"
            raise _NoProblem(f"`problem` is missing. The row has {listed}; map one to it as THEIRS=problem")
        reference_answers.settle(fields, self.notes, self.decimal_comma)
        if not choices.merge(fields, self.notes):
            reference_answers.from_worked_solution(fields.values)
        return None


class _NoProblem(Refusal):
    pass


def given_answer(sample: Sample, marker: str = "") -> str | None:
    """The final answer that a sample states, or else that its text ends on."""
    if sample.truncated:
        return None
    # What an agent says before its last turn is not its answer.
    steps = (sample.steps or [])[-1 if sample.conversation else 0 :]
    return sample.given_answer or final_answer(sample.completion or "\n\n".join(steps), marker)


def read_labels(path: str | Path, split: str = Split.TRAIN) -> list[Trajectory]:
    """The finished labels in a file of any supported format, without gold and screening answers.

    A row that names no split is in train.
    """
    trajectories = []
    for entry in Reader(Path(path)):
        for sample in entry.samples if (entry.split or Split.TRAIN) == split else ():
            if (record := sample.record) and not (record.quality_control or record.screening):
                label, mode = record.label(), record.mode
                if record.more and not native.counts(record.more):
                    continue
            elif sample.ratings:
                label, mode = label_from_ratings(sample.steps or [], sample.ratings)
            else:
                continue
            if label.finished:
                problem, _, contexts = sample.model_input(entry.problem)
                trajectories.append(trajectory(problem, [label], mode, contexts))
    return trajectories
