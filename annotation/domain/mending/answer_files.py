"""Correcting many reference answers from a file. It is read like an import, in any of the same formats."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.db import transaction
from pydantic import BaseModel

from annotation.domain.core import projects, uploads
from annotation.domain.corpus import corrections, grading
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import Job, Membership, Problem, Project, Role
from annotation.models.chunks import with_ids
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import digest
from rewardmodel.formats.containers.rows import NoHeader
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.reading import Reader
from rewardmodel.grading.reading import LONGEST_ANSWER

BY_NUMBER = {"number": "problem"}
EXAMPLES = 3
NEEDED = "Each row needs `answer`, and the problem's whole text under `problem` or its number under `number`."


class Options(Settings, frozen=True):
    decimal_comma: bool | None = setting(
        None, "Decimal comma", "Whether the answer 2,5 is 2.5. Default: say where a file has such an answer."
    )


class AnswersRequest(BaseModel):
    name: str
    options: Options = Options()
    path: str = ""
    """The file that a command named. A job from a page or the API has an upload instead."""


def start(job_type: JobType[AnswersRequest], member: Membership, file: File, options: Options) -> Job:
    with uploads.kept(member.project, file) as upload:
        assert upload
        request = AnswersRequest(name=upload.name, options=options)
        return job_type.enqueue(member.project, request, member.user, upload=upload)


@transaction.atomic
def apply_checked(member: Membership, checked: Job) -> Job:
    """Make the corrections that a check showed. Asking again gives the same job."""
    if checked.kind != CHECK_ANSWERS.name or checked.state != Job.State.DONE:
        raise Refusal("That job is not a finished check of answers.")
    projects.lock(member.project)
    upload = uploads.of(checked)
    earlier = (job for job in upload.jobs.filter(kind=CORRECT_ANSWERS.name) if not job.unfinished)
    return next(earlier, None) or CORRECT_ANSWERS.enqueue(
        member.project, CHECK_ANSWERS.parameters_of(checked), member.user, upload=upload
    )


def _reader(path: Path, options: Options) -> Reader:
    """Problems go by their text, as in an import, or else by their number in the project."""

    def reader(mapping: dict[str, str]) -> Reader:
        # One split for all, so that rows which differ on theirs are not refused.
        comma = options.decimal_comma
        return Reader(path, mapping=mapping, split=Split.TRAIN, decimal_comma=comma, scratch=settings.HOME)

    with suppress(Refusal), closing(iter(reader({}))) as entries:  # type: ignore[type-var]
        next(entries)
        return reader({})
    numbered = reader(BY_NUMBER)
    with suppress(Refusal), closing(iter(numbered)) as entries:  # type: ignore[type-var]
        next(entries)
    return reader({} if numbered.unseen else BY_NUMBER)


def _number(text: str) -> float | None:
    """A spreadsheet or a data frame may have made 17.0 of 17."""
    try:
        return float(text)
    except ValueError:
        return None


def _spacing_aside(text: str) -> str:
    return digest(" ".join(text.split()))


class _Finder:
    """Finds a problem's id. A spreadsheet may have changed the line ends in its text."""

    def __init__(self, project: Project, by_number: bool) -> None:
        self._problems, self._by_number = Problem.objects.of(project), by_number
        self._exact: dict[str, int] = dict(self._problems.values_list("digest", "pk"))
        self._ids = set(self._exact.values())
        self._loose: dict[str, int | None] = {}

    def find(self, text: str) -> int | None:
        if self._by_number:
            number = _number(text)
            return int(number) if number and number in self._ids else None
        if found := self._exact.get(digest(text)):
            return found
        for pk, stored in () if self._loose else list(self._problems.values_list("pk", "text")):
            key = _spacing_aside(stored)
            self._loose[key] = None if key in self._loose else pk
        return self._loose.get(_spacing_aside(text))


@dataclass
class _Found:
    rows: int = 0
    answers: dict[int, str] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    empty: int = 0
    notes: list[str] = field(default_factory=list)


def _entries(reader: Reader) -> Iterator[Entry]:
    try:
        yield from reader
    except NoHeader as fault:
        seen = ", ".join(f"`{name:.40}`" for name in fault.columns[:12])
        raise Refusal(f"The file's columns are {seen}. {NEEDED}") from None


def _read(attempt: Attempt, request: AnswersRequest) -> _Found:
    if (path := uploads.path(attempt.job, request.path)) is None:
        raise Refusal(uploads.GONE)
    reader, found = _reader(path, request.options), _Found()
    finder = _Finder(attempt.job.project, bool(reader.mapping))
    places: dict[int, str] = {}
    for entry in _entries(reader):
        found.rows += 1
        attempt.advance("Reading the answers", found.rows)
        place = reader.notes.place
        if (pk := finder.find(entry.problem)) is None:
            found.unknown.append(f"{place}, `{entry.problem:.60}`")
        elif not entry.answer:
            found.empty += 1
        elif len(entry.answer) > LONGEST_ANSWER:
            raise Refusal(
                f"The answer on {place} has more than {LONGEST_ANSWER:,} characters, which is the limit."
            )
        elif found.answers.setdefault(pk, entry.answer) != entry.answer:
            raise Refusal(f"One problem has two answers, on {places[pk]} and on {place}. Keep one of them.")
        else:
            places.setdefault(pk, place)
    found.notes = [*reader.notes.sentences(), *_left_out(found)]
    if not found.answers:
        raise Refusal(
            " ".join(["The file has no answer to any of the project's problems.", *found.notes, NEEDED])
        )
    return found


def _left_out(found: _Found) -> Iterator[str]:
    if found.unknown:
        examples = "; ".join(found.unknown[:EXAMPLES])
        yield (
            f"Rows that are left out, as the project has no such problem: "
            f"{len(found.unknown):,} ({examples})."
        )
    if found.empty:
        yield f"Rows with no answer, whose problems keep theirs: {found.empty:,}."


def _compare(found: _Found) -> Result:
    changes = [
        (pk, before, found.answers[pk])
        for problems in with_ids(Problem, found.answers)
        for pk, before in problems.order_by("pk").values_list("pk", "answer")
        if before != found.answers[pk]
    ]
    return {
        "rows": found.rows,
        "corrected": len(changes),
        "unchanged": len(found.answers) - len(changes),
        "unknown": len(found.unknown),
        "changes": changes,
        "effects": corrections.effects([pk for pk, *_ in changes]),
        "notes": found.notes,
    }


def _explain_if_idle(attempt: Attempt, result: Result) -> None:
    if not result["corrected"]:
        attempt.nothing_to_do(" ".join(["The problems already have the file's answers.", *result["notes"]]))


def _check(attempt: Attempt, request: AnswersRequest) -> Result:
    result = _compare(_read(attempt, request))
    _explain_if_idle(attempt, result)
    return result


def _correct(attempt: Attempt, request: AnswersRequest) -> Result:
    project, result = attempt.job.project, attempt.job.result
    # With a result, an earlier attempt got as far as its commit.
    if not result:
        found = _read(attempt, request)
        with attempt.writing():
            projects.lock(project)
            result = _compare(found)
            answers = {pk: after for pk, _, after in result["changes"]}
            corrections.set_answers(project, answers, attempt.job.created_by, request.name)
            if answers:
                attempt.log(f"Reference answers that are corrected: {len(answers):,}.")
            _explain_if_idle(attempt, result)
            attempt.keep(result)
    grading.grade_pending(attempt)
    return result


CHECK_ANSWERS = JobType(
    "check-answers",
    "Check answers",
    AnswersRequest,
    _check,
    Job.Lane.DATA,
    role=Role.ADMIN,
    form="answers",
    links=(Link("Choose another file", "answers", unless="corrected"),),
    result_template="corpus/answer_changes.html",
    keeps_upload=True,
)
CORRECT_ANSWERS = JobType(
    "correct-answers",
    "Correct answers",
    AnswersRequest,
    _correct,
    Job.Lane.DATA,
    role=Role.ADMIN,
    form="answers",
    kept=lambda job: ["All the answers are corrected." if job.result else "Nothing was changed."],
    links=(Link("Browse the problems", "problems"),),
    result_template=CHECK_ANSWERS.result_template,
)
