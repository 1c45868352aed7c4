"""The steps of a project's solutions and labels, for a selection strategy that reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from annotation.domain.corpus import annotations, groups
from annotation.models import ModelVersion, Project, Score, Slot, Solution
from annotation.models.chunks import CHUNK, in_chunks
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Split
from rewardmodel.selection.picks import Candidate, PoolSolution, RatedStep


@dataclass(frozen=True)
class PoolContents:
    """A `picks.Contents` that reads from the database a chunk at a time, as far as it is asked to."""

    project: Project
    model: ModelVersion | None

    def read(self, candidates: Iterable[Candidate]) -> Iterator[PoolSolution]:
        return self._solutions(candidate.solution for candidate in candidates)

    def rated(self) -> Iterator[RatedStep]:
        labels = annotations.usable(self.project).filter(solution__problem__split=Split.TRAIN)
        for row in chain.from_iterable(in_chunks(labels.order_by("-pk"))):
            for completion in row.label.completions():
                if completion.rating is not None:
                    yield RatedStep(completion.text, completion.rating)

    def waiting(self) -> Iterator[PoolSolution]:
        slots = self.project.slots.filter(state=Slot.State.OPEN, task__problem__split=Split.TRAIN)
        return self._solutions(sorted(set(slots.values_list("task__solution", flat=True)), reverse=True))

    def _solutions(self, ids: Iterable[int]) -> Iterator[PoolSolution]:
        for chunk in batched(ids, CHUNK):
            rows = Solution.objects.filter(pk__in=chunk)
            columns = ("pk", "problem", "grade", "steps", *groups.COLUMNS)
            found = {row[0]: row for row in rows.values_list(*columns)}
            scored = Score.objects.filter(model=self.model, solution__in=chunk)
            scores = {row[0]: row[1:] for row in scored.values_list("solution", "step_scores", "score")}
            for pk, problem, grade, steps, *group in (found[pk] for pk in chunk if pk in found):
                step_scores, score = scores.get(pk, (None, None))
                yield PoolSolution(pk, problem, grade, steps, step_scores, score, groups.name(*group))
