"""Trying a rubric on a few labelled solutions, before paying for the pool. A trial makes no label."""

import random
from collections import Counter
from typing import Any

from django.db.models import Avg
from pydantic import BaseModel

from annotation.domain.core import generators
from annotation.domain.corpus import availability, verdicts
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.judging import asking, comparison, judges
from annotation.models import Job, Judge, Membership, Project, Rubric
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split
from rewardmodel.labelers.judge import JudgeSettings

SIZE = 20


class Trial(BaseModel):
    rubric: int
    solutions: list[int]


def _sample(project: Project, judge: Judge) -> list[int]:
    """The same solutions for each of a judge's trials, and first those that it has a verdict on."""
    labelled = verdicts.by_people(project).values("solution")
    # Test problems only report, so no rubric is fitted to them.
    rows = availability.labelable(project).filter(pk__in=labelled).exclude(problem__split=Split.TEST)
    judged = set(
        verdicts.of(project, [judge.name]).filter(solution__in=labelled).values_list("solution", flat=True)
    )
    ids = rows.values_list("pk", flat=True)
    return sorted(ids, key=lambda pk: (pk not in judged, random.Random(f"{judge.pk}:{pk}").random()))[:SIZE]


def start(member: Membership, judge: Judge, settings: JudgeSettings) -> Job:
    if not (solutions := _sample(member.project, judge)):
        raise Refusal(
            "A trial compares with people's labels, and there is none outside the test problems yet."
        )
    trial = Trial(rubric=judges.draft(judge, settings).pk, solutions=solutions)
    return TRY_RUBRIC.enqueue(member.project, trial, member.user)


def _try(attempt: Attempt, trial: Trial) -> Result:
    project, rubric = attempt.job.project, Rubric.objects.get(pk=trial.rubric)
    solutions = availability.labelable(project).filter(pk__in=trial.solutions)
    tally = asking.ask(attempt, rubric, solutions, as_labels=False)
    people = comparison.peoples_verdicts(project, trial.solutions)
    before = verdicts.ballots(verdicts.of(project, [rubric.judge.name]).filter(solution__in=people))
    calls = {call.solution_id: call for call in rubric.calls.filter(solution__in=people).order_by("pk")}
    rows = []
    for solution, truth in people.items():
        if call := calls.get(solution):
            row: dict[str, Any] = {"solution": solution, "call": call.pk, "people": truth}
            if solution in before:
                row["before"] = before[solution][rubric.judge.name].first_error
            rows.append(row | ({"now": asking.first_error(call)} if call.votes else {}))
    right = Counter(when for row in rows for when in ("before", "now") if row.get(when, "") == row["people"])
    attempt.log(f"It gives people's verdict on {right['now']} of {len(rows)} solutions.")
    for line in tally.in_words():
        attempt.log(line)
    return {
        "trial": attempt.job.pk,
        "rubric": rubric.pk,
        "rows": rows,
        "right": right["now"],
        "right_before": right["before"],
        "judged_before": sum("before" in row for row in rows),
    }


def change(row: dict[str, Any]) -> dict[str, Any]:
    """Whether a trial's row has people's verdict, and a word for how that differs from the stored verdict."""
    is_right, was_right = (row.get(when, "") == row["people"] for when in ("now", "before"))
    changed = "before" in row and is_right != was_right
    return {"is_right": is_right, "change": ("Mended" if is_right else "Broken") if changed else ""}


def outlook(rubric: Rubric) -> dict[str, Any]:
    """How many solutions this rubric has yet to judge, and their cost, going by its calls so far."""
    judge = rubric.judge
    left = asking.waiting(rubric, availability.labelable(judge.project)).count()
    means = rubric.calls.filter(refusal="").aggregate(
        read=Avg("prompt_tokens"), wrote=Avg("completion_tokens")
    )
    read, wrote = (left * (means[name] or 0) for name in ("read", "wrote"))
    return {
        "solutions": left,
        "tokens": round(read + wrote),
        "cost": judges.cost(judge, read, wrote) if read else None,
    }


TRY_RUBRIC = JobType(
    "try-rubric",
    "Try a rubric",
    Trial,
    _try,
    lambda project, trial: generators.lane(Rubric.objects.get(pk=trial.rubric).settings),
    kept="The judge is as it was. Replies that were paid for are kept, and will be used again.",
    links=(Link("See what changed", "rubric-trial", "trial"),),
)
