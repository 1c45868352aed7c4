"""Freezing the labels that a model is trained on."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import chain

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from annotation.domain.core import storage
from annotation.domain.corpus import annotations, corpus, splits, verdicts
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Annotation, Problem, Project, Snapshot, Solution, bulk
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import (
    Alternative,
    Example,
    Grade,
    Kind,
    Mode,
    Outcome,
    Rating,
    Split,
    Trajectory,
)
from rewardmodel.labels.labels import trajectory

# Format 2 adds a conversation's contexts. Other rows stay in format 1, and so keep their hash.
FORMAT = 2


@dataclass(frozen=True)
class Supervision:
    """What a model of this kind may learn from. `methods` names the automatic labels that are wanted."""

    project: Project
    kind: Kind = Kind.PRM
    methods: Sequence[str] = ()
    agreed: bool = False
    accepted: bool = False
    """Whether judges' accepted verdicts are wanted. They outrank any other automatic label."""

    def labels(self) -> list[QuerySet[Annotation]]:
        """Machines only teach: validation stays with people's labels and with the answer check."""
        train = Q(solution__problem__split=Split.TRAIN)
        taught = verdicts.teaching(self.project, self.methods, self.agreed, self.accepted).filter(train)
        if self.kind is Kind.ORM:
            return [taught]
        settled = annotations.settled(self.project).exclude(annotations.ONLY_FLAGS)
        held_out = annotations.exclude_model_selected(
            settled.filter(solution__problem__split=Split.VALIDATION)
        )
        return [settled.filter(train), held_out, taught]

    def graded(self) -> QuerySet[Solution]:
        """Every sample whose answer is decided, so that they are as uniform as the pool."""
        wanted = (
            []
            if self.kind is Kind.PRM
            else [Split.VALIDATION]
            if self.methods or self.accepted
            else [Split.TRAIN, Split.VALIDATION]
        )
        samples = corpus.samples(self.project).filter(problem__split__in=wanted, step_count__gt=0)
        return samples.exclude(grade=Grade.UNDECIDED)

    def problems(self) -> QuerySet[Problem]:
        """The train and validation problems that the examples come from."""
        used = Q(pk__in=self.graded().values("problem"))
        for labels in self.labels():
            used |= Q(pk__in=labels.values("solution__problem"))
        return Problem.objects.filter(used, project=self.project)

    def examples(self) -> Iterator[tuple[Problem, Example]]:
        for agreeing in chain.from_iterable(map(annotations.by_solution, self.labels())):
            solution = agreeing[0].solution
            if self.kind is Kind.PRM:
                yield solution.problem, _trajectory(agreeing)
            else:
                yield solution.problem, _outcome(solution, agreeing[0].first_error is None)
        for solution in chain.from_iterable(
            in_chunks(self.graded().select_related("problem").order_by("pk"))
        ):
            yield solution.problem, _outcome(solution, solution.grade == Grade.CORRECT)

    def left_out(self) -> dict[str, int]:
        """How many labels, or for an ORM solutions, stay out, by the first reason that applies to each."""
        rest: QuerySet[Annotation] | QuerySet[Solution]
        if self.kind is Kind.ORM:
            rest = corpus.samples(self.project)
            reasons = {
                "on test problems": Q(problem__split=Split.TEST),
                "undecided": Q(grade=Grade.UNDECIDED),
            }
        else:
            rest = annotations.current(self.project).exclude(pk__in=self.labels()[-1].values("pk"))
            reasons = {
                **annotations.LEFT_OUT,
                "with flags and no rating": annotations.ONLY_FLAGS,
                "in unsettled conflicts": Q(solution__in=annotations.conflicts(self.project)),
                "on test problems": Q(solution__problem__split=Split.TEST),
            }
        counts = {}
        for reason, condition in reasons.items():
            counts[reason] = rest.filter(condition).count()
            rest = rest.exclude(condition)
        return {reason: count for reason, count in counts.items() if count}

    def require_some(self) -> None:
        if not self.problems().filter(split=Split.TRAIN).exists():
            by_grades = self.kind is Kind.ORM and not (self.methods or self.accepted)
            wanted = "graded solutions" if by_grades else "usable labels"
            reasons = f" Left out: {_listed(counts)}." if (counts := self.left_out()) else ""
            raise Refusal(f"There are no {wanted} on train problems, so there is nothing to learn.{reasons}")


def _trajectory(agreeing: list[Annotation]) -> Trajectory:
    read, lead = agreeing[0].solution.model_input, agreeing[0]
    return trajectory(read.problem, [row.label for row in agreeing], Mode(lead.mode), read.contexts)


def _outcome(solution: Solution, correct: bool) -> Outcome:
    problem, steps, contexts = solution.model_input
    return Outcome(problem, tuple(steps), correct, contexts)


def _line(example: Example, split: str, kind: Kind) -> bytes:
    *fields, contexts = astuple(example)
    row = [FORMAT, split, kind, *fields, contexts] if contexts else [1, split, kind, *fields]
    return json.dumps(row).encode() + b"\n"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def freeze(attempt: Attempt, supervision: Supervision) -> Snapshot:
    """The job's snapshot. A later attempt gets the first one's, so that its checkpoint still fits."""
    project = attempt.job.project
    if earlier := project.snapshots.filter(job=attempt.job).first():
        return earlier
    attempt.advance("Freezing the labels")
    supervision.require_some()
    excluded = supervision.left_out()
    splits.pin(attempt, supervision.problems())

    trained_on = annotations.settled(project).filter(solution__problem__split=Split.TRAIN)
    held = set(trained_on.values_list("pk", flat=True))
    counts = {Split.TRAIN.value: 0, Split.VALIDATION.value: 0}
    with tempfile.TemporaryFile() as file:
        for problem, example in supervision.examples():
            if problem.tuned_on if problem.split == Split.VALIDATION else problem.trained_on:
                counts[problem.split] += 1
                file.write(_line(example, problem.split, supervision.kind))
                attempt.advance("Freezing the labels", sum(counts.values()))
        sha256 = storage.sha256(file)
        name = f"snapshots/{project.pk}/{sha256}.jsonl"
        if not project.snapshots.filter(file=name).exists() or not default_storage.exists(name):
            name = default_storage.save(name, File(file))
    with attempt.writing():
        stated = {**counts, "left_out": excluded}
        snapshot = project.snapshots.create(job=attempt.job, file=name, sha256=sha256, counts=stated)
        if supervision.kind is Kind.PRM:
            _record_omitted(snapshot, held)
    attempt.log(
        f"{snapshot} holds {counts['train']:,} train and {counts['validation']:,} validation solutions."
    )
    if excluded:
        attempt.log(f"Left out: {_listed(excluded)}.")
    return snapshot


def _record_omitted(snapshot: Snapshot, held: set[int]) -> None:
    """Note the labels that a ruling, a lifted exclusion or the like may yet bring into training."""
    labels = Annotation.objects.filter(annotations.FINISHED, project=snapshot.project, superseded=False)
    labels = labels.exclude(annotations.QUALITY_CONTROL).exclude(source=Annotation.Source.MODEL)
    omitted = set(labels.values_list("pk", flat=True)) - held
    table = Snapshot.omitted.through
    bulk.insert([bulk.unsaved(table, snapshot_id=snapshot.pk, annotation_id=pk) for pk in sorted(omitted)])


def not_in(snapshot: Snapshot) -> Q:
    """A filter for the labels that were made after the snapshot, or that did not count when it was taken."""
    omitted = Snapshot.omitted.through.objects.filter(snapshot=snapshot)
    return Q(created_at__gt=snapshot.created_at) | Q(pk__in=omitted.values("annotation"))


def read(snapshot: Snapshot) -> dict[Split, list[Example]]:
    examples: dict[Split, list[Example]] = {Split.TRAIN: [], Split.VALIDATION: []}
    with storage.opened(snapshot.file.name or "", snapshot) as file:
        for line in file:
            version, *row = json.loads(line)
            if version > FORMAT:
                raise Refusal(f"{snapshot} was written by a later Stepmark. Upgrade this worker.")
            contexts = tuple(row.pop()) if version > 1 else ()
            split, kind, problem, steps, *judged = row
            if kind == Kind.ORM:
                examples[Split(split)].append(Outcome(problem, tuple(steps), judged[0], contexts))
                continue
            ratings = tuple(None if rating is None else Rating(rating) for rating in judged[0])
            alternatives = tuple(Alternative(position, text, Rating(r)) for position, text, r in judged[1])
            examples[Split(split)].append(Trajectory(problem, tuple(steps), ratings, alternatives, contexts))
    return examples
