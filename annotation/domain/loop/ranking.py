"""Ranking a pool of any size. Only ids and scores are read whole; the rest is looked up from the top down."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.corpus import groups
from annotation.models import ModelVersion, Score, Solution
from rewardmodel.core.records import Grade
from rewardmodel.selection.picks import Candidate, Pick, Ranking, order

LOOKUP = 900
SURVEYED = 3000
LONGEST_COLUMN = 15


def by_score(eligible: QuerySet[Solution], model: ModelVersion, column: str, seed: int) -> Ranking:
    rows = model.scores.exclude(**{column: None}).values_list("solution", column).iterator(10_000)
    table = np.fromiter(rows, dtype=[("solution", np.int64), ("score", np.float64)])
    return _ranking(eligible, table[order(table["solution"], table["score"], seed)])


def at_random(eligible: QuerySet[Solution], among: QuerySet[Solution], seed: int) -> Ranking:
    """Rank `eligible` in a seeded random order.

    `among` holds all of `eligible` and is cheaper to list. It is listed only if a strategy reads the ranking.
    """

    @cache
    def shuffled() -> Ranking:
        ids = np.fromiter(among.order_by().values_list("pk", flat=True).iterator(10_000), dtype=np.int64)
        return _ranking(eligible, np.rec.fromarrays([ids[order(ids, None, seed)], np.zeros(len(ids))]))

    return lambda grade: shuffled()(grade)


def _ranking(eligible: QuerySet[Solution], ranked: Any) -> Ranking:
    def ranking(grade: Grade | None) -> Iterator[Candidate]:
        wanted = eligible.filter(grade=grade) if grade else eligible
        # Asked for a list of ids directly, SQLite may rather scan the project's whole pool for each list.
        rows = Solution.objects.filter(Exists(wanted.filter(pk=OuterRef("pk"))))
        for start in range(0, len(ranked), LOOKUP):
            scores = dict(ranked[start : start + LOOKUP].tolist())
            columns = rows.filter(pk__in=scores).values_list("pk", "problem", "grade", *groups.COLUMNS)
            found = {
                pk: Candidate(pk, problem, given, scores[pk], groups.name(*group))
                for pk, problem, given, *group in columns
            }
            yield from (found[pk] for pk in scores if pk in found)

    return ranking


def survey(pool: Ranking, picks: list[Pick], model: ModelVersion | None, column: str) -> dict[str, Any]:
    """Histograms that set the picks against a random sample of the pool, whose order must be random."""
    sample = [candidate.solution for candidate in islice(pool(None), SURVEYED)]
    picked = [pick.candidate.solution for pick in picks[:: len(picks) // SURVEYED + 1]]
    lengths = {}
    for name, ids in (("pool", sample), ("picks", picked)):
        steps = Solution.objects.filter(pk__in=ids).values_list("step_count", flat=True)
        lengths[name] = np.bincount(np.minimum(list(steps), LONGEST_COLUMN), minlength=LONGEST_COLUMN + 1)[
            1:
        ].tolist()
    scored = Score.objects.filter(model=model, solution__in=sample).exclude(**{column: None})
    rows = list(scored.values_list("solution__grade", column)) if model else []
    edges = np.histogram_bin_edges([0, 1, *(score for _, score in rows)], 10)
    scores = {
        grade: np.histogram([score for given, score in rows if given == grade], edges)[0].tolist()
        for grade in (Grade.CORRECT.value, Grade.WRONG.value)
    }
    return {"lengths": lengths, "scores": scores, "edges": edges.tolist()}
