"""How far judges agree with people."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from django.db.models import QuerySet

from annotation.domain.corpus import annotations, verdicts
from annotation.domain.judging import judges
from annotation.models import Annotation, Project
from annotation.models.chunks import in_chunks
from rewardmodel.core.records import Rating
from rewardmodel.evaluation.intervals import share_interval


class _Share:
    """Hits and trials, counted for each problem."""

    def __init__(self) -> None:
        self._counts: dict[int, tuple[int, int]] = {}

    def add(self, problem: int, marks: Iterable[bool]) -> None:
        hits, trials = self._counts.get(problem, (0, 0))
        marks = list(marks)
        self._counts[problem] = (hits + sum(marks), trials + len(marks))

    def figures(self) -> tuple[int, float | None, list[float] | None]:
        counts = list(self._counts.values())
        trials = sum(n for _, n in counts)
        return trials, sum(hits for hits, _ in counts) / trials if trials else None, share_interval(counts)


def compare(project: Project) -> dict[str, Any]:
    """Each judge, the panel and a baseline against the audit, on the solutions that both labelled."""
    everyone = list(project.judges.order_by("name"))
    panel, theirs = verdicts.panel(project), verdicts.of(project, [judge.name for judge in everyone])
    shared = verdicts.audit_labels(project).filter(solution__in=theirs.values("solution"))
    truth = {group[0].solution_id: group[0] for group in annotations.by_solution(shared)}
    theirs = theirs.filter(solution__in=shared.values("solution"))
    cast = verdicts.ballots(theirs)
    first, steps, together = defaultdict[str, _Share](_Share), defaultdict[str, _Share](_Share), _Share()
    for label in chain.from_iterable(in_chunks(theirs)):
        person = truth.get(label.solution_id)
        if person and cast[label.solution_id][label.model_name].label == label.pk:
            first[label.model_name].add(person.solution.problem_id, [label.first_error == person.first_error])
            steps[label.model_name].add(person.solution.problem_id, _steps_alike(label, person))
    for solution, person in truth.items():
        if votes := {name: ballot for name, ballot in cast.get(solution, {}).items() if name in panel}:
            found = verdicts.combined(votes, panel).first_error
            together.add(person.solution.problem_id, [found == person.first_error])

    rows = {}
    for judge in everyone:
        count, current = verdicts.of(project, [judge.name]).count(), judges.rubric(judge)
        if count or current:
            _, step_share, step_interval = steps[judge.name].figures()
            rows[judge.name] = {
                **_first_error(first[judge.name]),
                **{"steps": step_share, "steps_interval": step_interval, "verdicts": count},
                **{"version": current and current.version, "in_panel": judge.in_panel},
                **judges.spending(judge),
            }
    return {
        "judges": rows,
        "panel": {"judges": panel, **_first_error(together)},
        "baseline": _baseline(truth),
    }


def _first_error(share: _Share) -> dict[str, Any]:
    return dict(zip(("solutions", "first_error", "interval"), share.figures(), strict=True))


def _steps_alike(one: Annotation, other: Annotation) -> list[bool]:
    """For each step that both rated, whether both or neither found it wrong."""
    pairs = zip(one.label.ratings(), other.label.ratings(), strict=False)
    return [(a is Rating.NEGATIVE) == (b is Rating.NEGATIVE) for a, b in pairs if None not in (a, b)]


def _baseline(truth: Mapping[int, Annotation]) -> dict[str, Any]:
    """What a judge would score that always gave people's commonest verdict."""
    commonest = Counter(label.first_error for label in truth.values()).most_common(1)
    verdict, share = commonest[0][0] if commonest else None, _Share()
    for label in truth.values():
        share.add(label.solution.problem_id, [label.first_error == verdict])
    return {"always": verdict, **_first_error(share)}


def differences(project: Project, name: str) -> QuerySet[Annotation]:
    """A judge's verdicts that differ from people's, newest first."""
    return verdicts.against_people(project, verdicts.of(project, [name]), differ=True).order_by("-pk")


def peoples_verdicts(project: Project, solutions: Iterable[int]) -> dict[int, int | None]:
    labels = annotations.verdicts(project).filter(
        source=Annotation.Source.HUMAN, solution__in=list(solutions)
    )
    return dict(labels.values_list("solution", "first_error"))
