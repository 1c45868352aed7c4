"""Turning a chunk of entries into unpublished rows, leaving out what the project already has."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Value

from annotation.domain.core import kinds, projects
from annotation.domain.corpus import corpus, duplicates, grading, splits, stored_scores, verdicts
from annotation.domain.exchange import imported_labels, overlong
from annotation.domain.exchange.amendments import KEEPS_ADMINS_GRADE, KEEPS_ANSWER, KEEPS_GRADE, Amendments
from annotation.domain.exchange.grouping import Grouping
from annotation.domain.exchange.label_matching import CopyCounter, LabelMatcher
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Annotation, Gold, Import, ModelVersion, Problem, Review, Solution, bulk
from rewardmodel.core.records import AutolabelMethod, Grade, Mode, Split
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.spool import Summary
from rewardmodel.grading import Grader
from rewardmodel.labels.tags import clean_tags
from rewardmodel.text.token_limits import Overlong

RECENT_PROBLEMS = 20_000
NOW_FOR_AGENTS = "Conversations, which make this a project of the kind agent, where every step is rated"
NEW_TAGS = "Tags that join the project's list"


@dataclass
class StatedProblem:
    """What a whole file says about one problem."""

    answer: str = ""
    reference_solution: str = ""
    split: Split | None = None
    metadata: dict[str, Any] | None = None
    """Only a row without a solution gives a problem its metadata."""


class Stager:
    """The n-th copy of something in the file is the n-th stored copy, and is new if there is none."""

    ADDED = {"problems": "problem", "solutions": "solution", "annotations": "label"}

    def __init__(
        self, origin: Import, stated: dict[str, StatedProblem], grader: Grader, labels_by: str, replace: bool
    ) -> None:
        self.origin, self.stated, self.grader, self.labels_by = origin, stated, grader, labels_by
        self.project = origin.project
        self.counts = dict.fromkeys(self.ADDED, 0)
        self.notes: Counter[str] = Counter()
        """Each way in which the project and the file differ, in words, and how often."""
        self.cut_otherwise = 0
        """How many of the file's completions are already stored with other steps."""
        self._amendments = Amendments(origin, self.notes)
        self._labels = LabelMatcher(origin, replace, self.notes)
        self._grouping = Grouping(origin, self.notes)
        self.overlong = Overlong(overlong.limit(self.project))
        self._tags: Counter[str] = Counter()
        self._last_labelers: dict[int, tuple[int, set[str]]] = {}
        self._gold: list[Gold] = []
        self._rulings: list[Review] = []
        self._recent: dict[str, Problem] = {}
        self._met: set[str] = set()
        self._is_first = not Problem.objects.filter(project=self.project).exists()
        self._copies = CopyCounter()
        self._last_solution_before = Solution.objects.aggregate(last=Max("pk", default=0))["last"]

    def publish(self) -> None:
        """Make the staged rows visible, with all that had to wait for that. Call it in a transaction."""
        projects.lock(self.project)
        self.counts["amended"] = self._amendments.apply()
        self.counts["replaced"], self.counts["replaceable"] = self._labels.settle()
        grades = dict(self.origin.solutions.values_list("grade").annotate(Count("pk")))
        self.counts |= {grade.value: grades.get(grade, 0) for grade in Grade}
        if self.overlong.count:
            self.counts |= {"too_long": self.overlong.count, "fitting_token_limit": self.overlong.proposed}
        verdicts.register_judges(self.project, self.origin.annotations.all())
        Gold.objects.bulk_create(self._gold)
        Review.objects.bulk_create(self._rulings)
        self._imported_model().update(origin=ModelVersion.Origin.IMPORTED)
        conversations = self.origin.solutions.filter(messages__isnull=False).count()
        if 2 * conversations > self.counts["solutions"] and kinds.suit_conversations(self.project):
            self.notes[NOW_FOR_AGENTS] += conversations
        if self._tags:
            self.notes[NEW_TAGS] += len(
                kinds.adopt_tags(self.project, [t for t, _ in self._tags.most_common()])
            )
        self.origin.published = True
        self.origin.save(update_fields=["published"])
        self.counts["amended"] += self._grouping.apply(lambda key: self.stated[key].split)
        # What was sampled or labelled meanwhile could not see its duplicates among the staged rows.
        meanwhile = Solution.objects.filter(pk__gt=self._last_solution_before, origin=None)
        shared = meanwhile.filter(problem__in=self.origin.solutions.values("problem"))
        duplicates.relink(self.project, set(shared.values_list("problem", flat=True)))
        grading.withdraw_right_answers(self.project)

    def stage(
        self, entries: Sequence[tuple[str, Entry]], summaries: Sequence[Summary], attempt: Attempt
    ) -> None:
        """Write the rows that these entries add. Each entry comes with its problem's digest."""
        problems = self._problems(entries)
        placed = self._solutions([(problems[key], entry) for key, entry in entries], summaries)
        new = [(sample, solution) for sample, solution, is_new in placed if is_new]
        solutions = [solution for _, solution in new]
        # Conversations wait until it is known whether the project grades answers at all.
        grading.grade([solution for solution in solutions if not solution.messages], self.grader)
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
            self._amendments.note_repeats(entries, problems, self.stated, placed)

        texts = {key: entry.problem for key, entry in entries}
        for sample, solution in new:
            self.overlong.add(*sample.model_input(texts[solution.problem.digest]))
        for key, entry in entries:
            self._grouping.add_problem(problems[key], entry.group)
        self.counts["problems"] += len(new_problems)
        self.counts["solutions"] += len(solutions)
        self.counts["annotations"] += len(labels)
        for sample, solution in new:
            if (gold := sample.more.get("gold")) and not solution.duplicate_of_id:
                self._gold.append(Gold(project=self.project, solution_id=solution.pk, **gold))
            self._rulings += [Review(solution_id=solution.pk, **r) for r in sample.more.get("rulings", ())]

    def _problems(self, entries: Sequence[tuple[str, Entry]]) -> dict[str, Problem]:
        """Return each entry's problem, stored or not, by its digest."""
        if len(self._recent) > RECENT_PROBLEMS:
            self._recent.clear()
        problems = self._recent
        unknown = {key for key, _ in entries if key not in problems}
        # Only imports add problems, so in a project's first import none is stored that it has not met.
        rows = Problem.objects.filter(digest__in=unknown & self._met if self._is_first else unknown)
        stored = {p.digest: p for p in rows.filter(project=self.project).defer("text")}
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
                self._amendments.answers[problem.pk] = before[0]
                if before != (problem.answer, problem.reference_solution, bool(problem.metadata)):
                    self._amendments.problems.append(problem)
                if stated.answer not in ("", problem.answer):
                    self.notes[KEEPS_ANSWER] += 1
                if stated.split not in (None, problem.split):
                    self.notes["Problems that stay in the split that they were already in"] += 1
            self._met.add(key)
        return {key: problems[key] for key, _ in entries}

    def _stored_like(self, solutions: Sequence[Solution]) -> list[tuple[str, Solution]]:
        """Stored solutions with the same steps or text as these, each with its problem's digest."""
        old = [solution for solution in solutions if solution.problem_id]
        keys = {solution.problem_id: solution.problem.digest for solution in old}
        alike = Q(steps_digest__in={s.steps_digest for s in old})
        alike |= Q(completion_digest__in={s.completion_digest for s in old} - {""})
        # A problem may have thousands of solutions, so an expression keeps the database off that index.
        rows = Solution.objects.alias(of=F("problem") + Value(0)).filter(alike, of__in=keys)
        columns = (*duplicates.COLUMNS, "completion_digest", "generator", "external_id", "group")
        found = sorted(rows.only(*columns, "grade", "grade_source"), key=lambda solution: solution.pk)
        return [(keys[solution.problem_id], solution) for solution in found]

    def _solutions(
        self, entries: Sequence[tuple[Problem, Entry]], summaries: Sequence[Summary]
    ) -> list[tuple[Sample, Solution, bool]]:
        """Each sample with its solution, and whether that is new."""
        samples = ((problem, entry, sample) for problem, entry in entries for sample in entry.samples)
        given = [
            (sample, self._solution(entry, sample, summary, problem))
            for (problem, entry, sample), summary in zip(samples, summaries, strict=True)
        ]
        known: dict[Hashable, list[Solution]] = defaultdict(list)
        alike = self._stored_like([solution for _, solution in given])
        originals = duplicates.Originals(stored for _, stored in alike)
        for key, stored in alike:
            for content in filter(None, (stored.steps_digest, stored.completion_digest)):
                known[key, content, stored.generator, stored.external_id].append(stored)

        placed = []
        for sample, solution in given:
            key = solution.problem.digest
            content = solution.completion_digest or solution.steps_digest
            identity = (key, content, solution.generator, solution.external_id)
            # A PRM800K record is a label of a solution, not another sample of it.
            match = originals.for_a_label(solution) if sample.record else None
            if not sample.record and (copy := self._copy(identity, sample, solution)) < len(known[identity]):
                match = known[identity][copy]
                self._grouping.add_stored_solution(match, solution.group)
            self.cut_otherwise += bool(match and match.steps_digest != solution.steps_digest)
            if match is None:
                solution.duplicate_of = originals.add(solution)
                known[identity].append(solution)
            elif sample.ratings and match.steps_digest != solution.steps_digest:
                self.notes["Rows whose ratings are left out, as their text was split differently"] += 1
                sample = Sample()
            if match and match.pk and sample.correct is not None and match.grade != solution.grade:
                self._take_outcome(match, solution)
            placed.append((sample, match or solution, match is None))
        return placed

    def _copy(self, identity: tuple[Any, ...], sample: Sample, solution: Solution) -> int:
        """Which of the file's identical solutions a row is about, from 0."""
        # Several judges' rows are verdicts on one solution, and not samples that each count in a vote.
        if self.labels_by == AutolabelMethod.JUDGE:
            return self._copies.earlier((*identity, sample.labeler))
        if not (sample.conversation and (sample.ratings or sample.labeler)):
            return self._copies.earlier((*identity, ""))
        # Likewise a conversation's rows by different labelers, which is how its labels are exported.
        key = hash((*identity, solution.group))
        copy, labelers = self._last_labelers.get(key, (None, set()))
        if copy is None or sample.labeler in labelers:
            copy, labelers = self._copies.earlier((*identity, "")), set()
        self._last_labelers[key] = copy, labelers | {sample.labeler}
        return copy

    def _take_outcome(self, stored: Solution, given: Solution) -> None:
        if stored.grade_source == Solution.GradeSource.ADMIN:
            self.notes[KEEPS_ADMINS_GRADE] += 1
        elif self.stated[given.problem.digest].answer not in ("", given.problem.answer):
            # The outcome follows from the file's answer, which an admin may have corrected since.
            self.notes[KEEPS_GRADE] += 1
        else:
            stored.grade, stored.grade_source = given.grade, given.grade_source
            self._amendments.outcomes.append(stored)

    def _solution(self, entry: Entry, sample: Sample, summary: Summary, problem: Problem) -> Solution:
        phase_1 = sample.record and sample.record.mode is Mode.PHASE_1
        solution = bulk.unsaved(
            Solution,
            project=self.project,
            problem=problem,
            origin_id=self.origin.pk,
            completion=sample.completion,
            completion_digest=summary.completion_digest,
            steps=sample.steps or [],
            step_count=len(sample.steps or ()),
            steps_digest=summary.steps_digest,
            given_answer=summary.answer,
            answer_found=not sample.given_answer,
            thinking=sample.thinking,
            truncated=sample.truncated,
            generator=corpus.PHASE_1_GENERATOR if phase_1 else sample.generator,
            external_id=sample.external_id,
            metadata=entry.metadata,
            messages=sample.conversation and sample.conversation.record(),
            group=entry.group,
        )
        if sample.correct is not None:
            solution.grade = Grade.CORRECT if sample.correct else Grade.WRONG
            solution.grade_source = Solution.GradeSource.IMPORTED
        solution.grade_source = sample.more.get("grade_source", solution.grade_source)
        return solution

    def _annotations(self, placed: Sequence[tuple[Sample, Solution]]) -> list[Annotation]:
        made = []
        for sample, solution in placed:
            if annotation := imported_labels.build(self.origin, self.labels_by, sample):
                annotation.solution = solution.duplicate_of or solution
                if annotation.method == AutolabelMethod.JUDGE and not annotation.model_name:
                    annotation.model_name = verdicts.imported_name(annotation.labeler)
                made.append(annotation)
        new = self._labels.new_among(imported_labels.without_our_own(made))
        for label in (label for label in new if label.tags):
            # The project may be about to get an agent's tags. Its own spelling comes last, and so wins.
            known = [*self._tags, *kinds.TAGS[kinds.Kind.AGENT], *self.project.tags]
            label.tags = [clean_tags(names, known) for names in label.tags]
            self._tags.update(name for names in label.tags for name in names)
        return new

    def _imported_model(self) -> QuerySet[ModelVersion]:
        """The model that holds the project's imported scores, if there is one yet."""
        origins = [ModelVersion.Origin.IMPORTED, ModelVersion.UNPUBLISHED]
        return ModelVersion._base_manager.filter(project=self.project, origin__in=origins)

    def _store_scores(self, placed: Sequence[tuple[Sample, Solution, bool]]) -> None:
        scored = [row for row in placed if row[0].step_scores or row[0].score is not None]
        if not scored:
            return
        model = self._imported_model().first() or ModelVersion.objects.create(
            project=self.project, origin=ModelVersion.UNPUBLISHED
        )
        old = model.scores.filter(solution__in=[solution.pk for _, solution, is_new in scored if not is_new])
        stored, rows = dict(old.values_list("solution", "score")), []
        for sample, solution, is_new in scored:
            row = stored_scores.build(model, solution, sample.step_scores, sample.score, sample.probabilities)
            # Some of these rows wait for the import to end, and must not keep their solutions in memory.
            row._state.fields_cache.clear()
            if is_new:
                rows.append(row)
            elif solution.pk not in stored and solution.steps_digest == sample.steps_digest:
                self._amendments.scores[solution.pk] = row
            elif stored.get(solution.pk) != row.score:
                self.notes[
                    "Solutions that do not get the file's scores, as they have others or other steps"
                ] += 1
        bulk.insert(rows)
