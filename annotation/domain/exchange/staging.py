"""Turning a chunk of entries into unpublished rows, leaving out what the project already has."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import F, Q, Value

from annotation.domain.corpus import annotations, corpus, grading, splits, stored_scores
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Annotation, Gold, Import, ModelVersion, Problem, Review, Score, Solution, bulk
from rewardmodel.core.records import AutolabelMethod, Grade, Mode, Split
from rewardmodel.core.validation import digest
from rewardmodel.formats import prm800k
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.reading import given_answer
from rewardmodel.grading import Grader
from rewardmodel.labels.labels import label_from_ratings

RECENT_PROBLEMS = 20_000


@dataclass
class StatedProblem:
    """What a whole file says about one problem."""

    answer: str = ""
    reference_solution: str = ""
    split: Split | None = None
    metadata: dict[str, Any] | None = None
    """From a row without a solution."""


class Stager:
    """The n-th copy of something in the file is the n-th stored copy, and is new if there is none."""

    ADDED = {"problems": "problem", "solutions": "solution", "annotations": "label"}

    def __init__(
        self, origin: Import, stated: dict[str, StatedProblem], grader: Grader, labels_by: str
    ) -> None:
        self.origin, self.stated, self.grader, self.labels_by = origin, stated, grader, labels_by
        self.project = origin.project
        self.counts = dict.fromkeys([*self.ADDED, *(grade.value for grade in Grade)], 0)
        self.kept: Counter[str] = Counter()
        """Where the project and the file differ, in words."""
        self._completed: list[Problem] = []
        self._decided: list[Solution] = []
        self._scores: list[Score] = []
        self._gold: list[Gold] = []
        self._rulings: list[Review] = []
        self._recent: dict[str, Problem] = {}
        self._met: set[str] = set()
        self._copies: Counter[int] = Counter()

    def complete(self) -> None:
        """What has to wait until the import is published: changes to stored rows, gold and rulings."""
        bulk.update(self._completed, "answer", "reference_solution", "metadata")
        bulk.update(self._decided, "grade", "grade_source")
        bulk.insert(list({row.solution_id: row for row in self._scores}.values()))
        grading.withdraw_right_answers(self.project)
        Gold.objects.bulk_create(self._gold)
        Review.objects.bulk_create(self._rulings)

    def stage(self, entries: Sequence[tuple[str, Entry]], attempt: Attempt) -> None:
        """Each entry comes with its problem's digest."""
        problems = self._problems(entries)
        placed = self._solutions([(problems[key], entry) for key, entry in entries])
        new = [(sample, solution) for sample, solution, is_new in placed if is_new]
        solutions = [solution for _, solution in new]
        grading.grade(solutions, self.grader)
        new_problems = [problem for problem in problems.values() if problem.pk is None]
        labels = self._annotations([(sample, solution) for sample, solution, _ in placed])
        copies = [(solution, solution.duplicate_of) for solution in solutions if solution.duplicate_of]

        with attempt.writing():
            bulk.insert(new_problems)
            # All in the file's order, which exports keep; only then do the originals have ids.
            bulk.insert(solutions, "problem")
            for copy, original in copies:
                copy.duplicate_of = original
            bulk.update([copy for copy, _ in copies], "duplicate_of")
            bulk.insert(labels, "solution")
            self._store_scores(placed)

        self.counts["problems"] += len(new_problems)
        self.counts["solutions"] += len(solutions)
        self.counts["annotations"] += len(labels)
        for sample, solution in new:
            self.counts[solution.grade] += 1
            if (gold := sample.more.get("gold")) and not solution.duplicate_of_id:
                self._gold.append(Gold(project=self.project, solution_id=solution.pk, **gold))
            self._rulings += [Review(solution_id=solution.pk, **r) for r in sample.more.get("rulings", ())]

    def _problems(self, entries: Sequence[tuple[str, Entry]]) -> dict[str, Problem]:
        """Each entry's problem by its digest, stored or not."""
        if len(self._recent) > RECENT_PROBLEMS:
            self._recent.clear()
        problems = self._recent
        unknown = {key for key, _ in entries if key not in problems}
        stored = {
            p.digest: p
            for p in Problem.objects.filter(project=self.project, digest__in=unknown).defer("text")
        }
        for key, entry in entries:
            if key in problems:
                continue
            stated = self.stated[key]
            problems[key] = problem = stored.get(key) or bulk.unsaved(
                Problem,
                project_id=self.project.pk,
                origin_id=self.origin.pk,
                digest=key,
                text=entry.problem,
                split=stated.split or splits.hash_split(key),
                retired=entry.retired,
            )
            before = (problem.answer, problem.reference_solution, bool(problem.metadata))
            problem.answer = problem.answer or stated.answer
            problem.reference_solution = problem.reference_solution or stated.reference_solution
            problem.metadata = problem.metadata or stated.metadata or {}
            if problem.pk and key not in self._met:
                if before != (problem.answer, problem.reference_solution, bool(problem.metadata)):
                    self._completed.append(problem)
                if stated.answer not in ("", problem.answer):
                    self.kept["Problems that keep their stored answer, though the file has another"] += 1
                if stated.split not in (None, problem.split):
                    self.kept["Problems that stay in the split that they were already in"] += 1
            self._met.add(key)
        return {key: problems[key] for key, _ in entries}

    def _stored_like(self, solutions: Sequence[Solution]) -> list[tuple[str, Solution]]:
        """With their problems' digests. Found by content, since one problem may have thousands."""
        keys = {solution.problem.pk: solution.problem.digest for solution in solutions}
        old = [solution for solution in solutions if solution.problem.pk]
        alike = Q(steps_digest__in={s.steps_digest for s in old})
        alike |= Q(completion_digest__in={s.completion_digest for s in old} - {""})
        # An expression, so that the database looks up the digests and not the problems.
        rows = Solution.objects.alias(of=F("problem") + Value(0)).filter(alike, of__in=keys.keys() - {None})
        columns = ("problem", "steps_digest", "completion_digest", "generator", "external_id", "duplicate_of")
        found = sorted(rows.only(*columns, "grade", "grade_source"), key=lambda solution: solution.pk)
        return [(keys[solution.problem_id], solution) for solution in found]

    def _solutions(self, entries: Sequence[tuple[Problem, Entry]]) -> list[tuple[Sample, Solution, bool]]:
        """Each sample with its solution, and whether that is new."""
        given = [(s, self._solution(entry, s, problem)) for problem, entry in entries for s in entry.samples]
        known: dict[Hashable, list[Solution]] = defaultdict(list)
        originals: dict[tuple[str, str], Solution] = {}
        for key, stored in self._stored_like([solution for _, solution in given]):
            if stored.duplicate_of_id is None:
                originals[key, stored.steps_digest] = stored
            for content in filter(None, (stored.steps_digest, stored.completion_digest)):
                known[key, content, stored.generator, stored.external_id].append(stored)

        placed = []
        for sample, solution in given:
            key = solution.problem.digest
            original = originals.get((key, solution.steps_digest))
            content = solution.completion_digest or solution.steps_digest
            identity = (key, content, solution.generator, solution.external_id)
            # A PRM800K record is a label of a solution, not another sample of it.
            match = original if sample.record else None
            if not sample.record and (copy := self._count(identity)) < len(known[identity]):
                match = known[identity][copy]
            if match is None:
                solution.given_answer = given_answer(sample) or ""
                solution.duplicate_of = original
                originals.setdefault((key, solution.steps_digest), solution)
                known[identity].append(solution)
            elif sample.ratings and match.steps_digest != solution.steps_digest:
                self.kept["Rows whose ratings are left out, as their text was split differently"] += 1
                sample = Sample()
            if match and match.pk and sample.correct is not None and match.grade != solution.grade:
                self._take_outcome(match, solution)
            placed.append((sample, match or solution, match is None))
        return placed

    def _take_outcome(self, stored: Solution, given: Solution) -> None:
        if stored.grade_source == Solution.GradeSource.ADMIN:
            self.kept["Solutions that keep an admin's grade, though the file has another"] += 1
        else:
            stored.grade, stored.grade_source = given.grade, given.grade_source
            self._decided.append(stored)
            self.kept["Stored solutions that get their outcome from the file"] += 1

    def _count(self, thing: tuple[Any, ...]) -> int:
        """How many copies came before this one in the file. A number for each takes little memory."""
        key = int(digest(*thing), 16)
        self._copies[key] += 1
        return self._copies[key] - 1

    def _solution(self, entry: Entry, sample: Sample, problem: Problem) -> Solution:
        phase_1 = sample.record and sample.record.mode is Mode.PHASE_1
        solution = bulk.unsaved(
            Solution,
            project=self.project,
            problem=problem,
            origin_id=self.origin.pk,
            completion=sample.completion,
            completion_digest=digest(sample.completion) if sample.completion else "",
            thinking=sample.thinking,
            truncated=sample.truncated,
            generator=corpus.PHASE_1_GENERATOR if phase_1 else sample.generator,
            external_id=sample.external_id,
            metadata=entry.metadata,
        )
        corpus.set_steps(solution, sample.steps or [])
        if sample.correct is not None:
            solution.grade = Grade.CORRECT if sample.correct else Grade.WRONG
            solution.grade_source = Solution.GradeSource.IMPORTED
        solution.grade_source = sample.more.get("grade_source", solution.grade_source)
        return solution

    def _annotations(self, placed: Sequence[tuple[Sample, Solution]]) -> list[Annotation]:
        made = []
        for sample, solution in placed:
            if annotation := self._annotation(sample):
                annotation.solution = solution.duplicate_of or solution
                made.append(annotation)
        earlier = Annotation.objects.filter(solution__in={a.solution.pk for a in made if a.solution.pk})
        stored: Counter[tuple[Any, ...]] = Counter()
        for *label, labeler in earlier.exclude(origin=self.origin).values_list(
            "solution", "fingerprint", "labeler"
        ):
            stored.update([(*label, ""), *[(*label, labeler)] * bool(labeler)])
        # A record's fingerprint has its labeler in it, and a plain row's does not.
        keys = [(a.solution.pk, a.fingerprint, "" if a.header else a.labeler) for a in made]
        return [
            a for a, key in zip(made, keys, strict=True) if not stored[key] or self._count(key) >= stored[key]
        ]

    def _annotation(self, sample: Sample) -> Annotation | None:
        common = {
            "project_id": self.project.pk,
            "origin_id": self.origin.pk,
            **_source_fields(self.labels_by),
        }
        if sample.ratings:
            label, mode = label_from_ratings(sample.steps or [], sample.ratings)
            return annotations.build(label, mode=mode, labeler=sample.labeler, **common)
        record = sample.record
        if not (record and record.tally):
            return None
        source, _, method = (record.labeler or "").partition(":")
        if source in prm800k.NOT_PEOPLE:
            common |= _source_fields(
                method if source == "model" and method in list(AutolabelMethod) else source
            )
        kind = "screening" if record.screening else "gold" if record.quality_control else "work"
        return annotations.from_tally(
            record.tally,
            mode=record.mode,
            made_at=record.made_at,
            document=record.document,
            header=record.header,
            fingerprint=record.fingerprint,
            **common
            | {"kind": kind, "generation": record.generation, "labeler": record.labeler or ""}
            | record.more,
        )

    def _store_scores(self, placed: Sequence[tuple[Sample, Solution, bool]]) -> None:
        scored = [row for row in placed if row[0].step_scores or row[0].score is not None]
        if not scored:
            return
        model, _ = self.project.model_versions.get_or_create(origin=ModelVersion.Origin.IMPORTED)
        old = model.scores.filter(solution__in=[solution.pk for _, solution, is_new in scored if not is_new])
        stored, rows = dict(old.values_list("solution", "score")), []
        for sample, solution, is_new in scored:
            row = stored_scores.build(model, solution, sample.step_scores, sample.score, sample.probabilities)
            # Not the solution itself, as some of these wait for the import to end.
            row._state.fields_cache.clear()
            if is_new:
                rows.append(row)
            elif solution.pk not in stored and solution.steps_digest == digest(sample.steps):
                self._scores.append(row)
                self.kept["Stored solutions that get their scores from the file"] += 1
            elif stored.get(solution.pk) != row.score:
                self.kept[
                    "Solutions that do not get the file's scores, as they have others or other steps"
                ] += 1
        bulk.insert(rows)


@cache
def _source_fields(name: str) -> dict[str, str]:
    """A source, or an autolabel method, as an annotation's fields."""
    return (
        {"source": Annotation.Source.MODEL, "method": name}
        if name in list(AutolabelMethod)
        else {"source": name, "method": ""}
    )
