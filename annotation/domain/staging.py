"""Turning a chunk of entries into unpublished rows, leaving out what the project already has."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from annotation.domain import annotations, corpus, scoring
from annotation.domain.jobs import Attempt
from annotation.models import Annotation, Import, ModelVersion, Problem, Score, Solution
from rewardmodel.formats import prm800k
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.reading import given_answer
from rewardmodel.grading import Grader
from rewardmodel.labels import label_from_ratings
from rewardmodel.records import Grade, Mode, Split, Way
from rewardmodel.validation import digest


@dataclass
class StatedProblem:
    """What a whole file says about one problem."""

    answer: str = ""
    reference_solution: str = ""
    split: Split | None = None


class Stager:
    """The n-th copy of something in the file is the n-th stored copy, and is new if there is none."""

    ADDED = {"problems": "problem", "solutions": "solution", "annotations": "label"}

    def __init__(
        self, origin: Import, stated: dict[str, StatedProblem], grader: Grader, source: Annotation.Source
    ) -> None:
        self.origin, self.stated, self.grader, self.source = origin, stated, grader, source
        self.project = origin.project
        self.counts = dict.fromkeys([*self.ADDED, *(grade.value for grade in Grade)], 0)
        self.completed: list[Problem] = []
        """Stored problems that gain an answer or a reference solution when the import is published."""
        self.decided: list[Solution] = []
        """Stored solutions without a grade, which gain the file's outcome when it is published."""
        self._met: set[str] = set()
        self._copies: Counter[Hashable] = Counter()
        self._kept: Counter[str] = Counter()

    def notes(self) -> list[str]:
        return [f"{what}: {count:,}." for what, count in self._kept.items()]

    def stage(self, entries: Sequence[Entry], attempt: Attempt) -> None:
        problems = self._problems(entries)
        placed = self._solutions(entries, problems)
        new = [(sample, solution) for sample, solution, is_new in placed if is_new]
        corpus.grade([solution for _, solution in new], self.grader)
        new_problems = [problem for problem in problems.values() if problem.pk is None]
        labels = self._annotations([(sample, solution) for sample, solution, _ in placed])
        copies = [solution for _, solution in new if solution.duplicate_of]
        originals = [solution for _, solution in new if not solution.duplicate_of]

        with attempt.writing():
            Problem.objects.bulk_create(new_problems)
            # All in the file's order, which exports keep; only then do the originals have ids.
            targets = [copy.duplicate_of for copy in copies]
            for copy in copies:
                copy.duplicate_of = None
            Solution.objects.bulk_create([solution for _, solution in new])
            for copy, target in zip(copies, targets, strict=True):
                copy.duplicate_of = target
            Solution.objects.bulk_update(copies, ["duplicate_of"])
            Annotation.objects.bulk_create(labels)
            self._store_scores(new)

        self.counts["problems"] += len(new_problems)
        self.counts["solutions"] += len(originals) + len(copies)
        self.counts["annotations"] += len(labels)
        for _, solution in new:
            self.counts[solution.grade] += 1

    def _problems(self, entries: Sequence[Entry]) -> dict[str, Problem]:
        """Each entry's problem by its text, stored or not."""
        firsts = {digest(entry.problem): entry for entry in reversed(entries)}
        stored = {p.digest: p for p in Problem.objects.filter(project=self.project, digest__in=firsts)}
        problems = {}
        for key in dict.fromkeys(digest(entry.problem) for entry in entries):
            entry, stated = firsts[key], self.stated[key]
            problem = stored.get(key) or Problem(
                project=self.project,
                origin=self.origin,
                digest=key,
                text=entry.problem,
                split=stated.split or corpus.dealt_split(key),
                metadata={} if entry.samples else entry.metadata,
            )
            before = (problem.answer, problem.reference_solution)
            problem.answer = problem.answer or stated.answer
            problem.reference_solution = problem.reference_solution or stated.reference_solution
            if problem.pk and key not in self._met:
                if before != (problem.answer, problem.reference_solution):
                    self.completed.append(problem)
                if stated.answer not in ("", problem.answer):
                    self._kept["Problems that keep their stored answer, though the file has another"] += 1
                if stated.split not in (None, problem.split):
                    self._kept["Problems that stay in the split that they were already in"] += 1
            self._met.add(key)
            problems[entry.problem] = problem
        return problems

    def _solutions(
        self, entries: Sequence[Entry], problems: dict[str, Problem]
    ) -> list[tuple[Sample, Solution, bool]]:
        """Each sample with its solution, and whether that is new."""
        by_id = {problem.pk: problem for problem in problems.values() if problem.pk}
        known: dict[Hashable, list[Solution]] = defaultdict(list)
        originals: dict[tuple[str, str], Solution] = {}
        columns = (
            "problem",
            "steps_digest",
            "completion_digest",
            "generator",
            "external_id",
            "duplicate_of",
            "grade",
        )
        for stored in Solution.objects.filter(problem__in=by_id).only(*columns).order_by("pk"):
            key = by_id[stored.problem_id].digest
            if stored.duplicate_of_id is None:
                originals[key, stored.steps_digest] = stored
            for content in filter(None, (stored.steps_digest, stored.completion_digest)):
                known[key, content, stored.generator, stored.external_id].append(stored)

        placed = []
        for entry in entries:
            problem = problems[entry.problem]
            for sample in entry.samples:
                solution = self._solution(entry, sample, problem)
                original = originals.get((problem.digest, solution.steps_digest))
                content = solution.completion_digest or solution.steps_digest
                identity = (problem.digest, content, solution.generator, solution.external_id)
                # A PRM800K record is a label of a solution, not another sample of it.
                match = original if sample.record else None
                if not sample.record and (copy := self._count(identity)) < len(known[identity]):
                    match = known[identity][copy]
                if match is None:
                    solution.given_answer = given_answer(sample) or ""
                    solution.duplicate_of = original
                    originals.setdefault((problem.digest, solution.steps_digest), solution)
                    known[identity].append(solution)
                elif sample.ratings and match.steps_digest != solution.steps_digest:
                    self._kept["Rows whose ratings are left out, as their text was split differently"] += 1
                    sample = Sample()
                if match and match.pk and match.grade == Grade.UNDECIDED and sample.correct is not None:
                    match.grade, match.grade_source = solution.grade, solution.grade_source
                    self.decided.append(match)
                    self._kept["Stored solutions that get their outcome from the file"] += 1
                placed.append((sample, match or solution, match is None))
        return placed

    def _count(self, thing: Hashable) -> int:
        """How many copies came before this one in the file."""
        self._copies[thing] += 1
        return self._copies[thing] - 1

    def _solution(self, entry: Entry, sample: Sample, problem: Problem) -> Solution:
        phase_1 = sample.record and sample.record.mode is Mode.PHASE_1
        solution = Solution(
            project=self.project,
            problem=problem,
            origin=self.origin,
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
        return solution

    def _annotations(self, placed: Sequence[tuple[Sample, Solution]]) -> list[Annotation]:
        made = []
        for sample, solution in placed:
            if annotation := self._annotation(sample):
                annotation.solution = solution.duplicate_of or solution
                made.append(annotation)
        earlier = Annotation.objects.filter(solution__in={a.solution.pk for a in made if a.solution.pk})
        stored = Counter(earlier.exclude(origin=self.origin).values_list("solution", "fingerprint"))
        keys = [(annotation.solution.pk, annotation.fingerprint) for annotation in made]
        return [a for a, key in zip(made, keys, strict=True) if self._count(key) >= stored[key]]

    def _annotation(self, sample: Sample) -> Annotation | None:
        common = {"project": self.project, "origin": self.origin}
        if sample.ratings:
            label, mode = label_from_ratings(sample.steps or [], sample.ratings)
            return annotations.build(label, mode=mode, source=self.source, **common)
        if record := sample.record:
            source, _, way = (record.labeler or "").partition(":")
            kind = Annotation.Kind.GOLD if record.quality_control else Annotation.Kind.WORK
            return annotations.build(
                record.label,
                mode=record.mode,
                source=source if source in prm800k.NOT_PEOPLE else self.source,
                way=way if source == Annotation.Source.MODEL and way in list(Way) else "",
                kind=Annotation.Kind.SCREENING if record.screening else kind,
                generation=record.generation,
                document=record.document,
                header=record.header,
                fingerprint=record.fingerprint,
                **common,
            )
        return None

    def _store_scores(self, new: Sequence[tuple[Sample, Solution]]) -> None:
        scored = [(sample, s) for sample, s in new if sample.step_scores or sample.score is not None]
        if scored:
            model, _ = self.project.model_versions.get_or_create(origin=ModelVersion.Origin.IMPORTED)
            Score.objects.bulk_create(
                scoring.build(model, solution, sample.step_scores, sample.score, sample.probabilities)
                for sample, solution in scored
            )
