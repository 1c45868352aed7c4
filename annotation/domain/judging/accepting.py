"""Letting the panel's surest verdicts stand for people's labels, within an error that an audit bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Max
from django.db.models.functions import Coalesce

from annotation.domain.core import audit, projects
from annotation.domain.corpus import acceptances, annotations, availability, verdicts
from annotation.domain.labeling import batches
from annotation.domain.labeling.batch_settings import MAX_SIZE, BatchPlan
from annotation.models import Acceptance, Annotation, Project, Rubric, User, bulk
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import digest
from rewardmodel.selection.strategies import Strategy

if TYPE_CHECKING:
    from rewardmodel.evaluation.risk_control import Decision, Judged

TIMED_LABELS = 1000


class Bound(Settings, frozen=True):
    max_error: float = setting(
        ...,
        "Largest error",
        "The share of all judged solutions that may end with a wrong first error, such as 0.1.",
        gt=0,
        lt=1,
    )
    confidence: float = setting(0.95, "Confidence", "The chance that the bound holds.", ge=0.5, lt=1)


@dataclass(frozen=True)
class Evidence:
    """What the panel says of each judged solution, surest first, beside what the audit says."""

    project: Project
    judges: list[str]
    judged: list["Judged"]
    labels: list[int]
    """For each of `judged`, the id of a judge's label that has the panel's verdict."""
    imported: bool
    """Whether the audit has imported labels, of which nobody here knows how they were picked."""
    outdated: int
    """Audit labels that are older than a judge's rubric, which may have been fitted to them."""

    @cached_property
    def audited(self) -> int:
        return sum(one.wrong is not None for one in self.judged)

    @cached_property
    def open(self) -> int:
        return sum(one.is_open for one in self.judged)

    @cached_property
    def seconds_a_label(self) -> float | None:
        timed = annotations.usable(self.project).filter(source=Annotation.Source.HUMAN, seconds__gt=0)
        latest = list(timed.order_by("-pk").values_list("seconds", flat=True)[:TIMED_LABELS])
        return fmean(latest) if latest else None

    def decide(self, bound: Bound) -> "Decision":
        from rewardmodel.evaluation import risk_control  # scipy is loaded only for those who come here

        return risk_control.decide(self.judged, bound.max_error, bound.confidence)

    def report(self, bound: Bound, decision: "Decision") -> dict[str, Any]:
        accepted = len(decision.accepted)
        return {
            **bound.model_dump(),
            "judges": self.judges,
            "judged": len(self.judged),
            "audited": self.audited,
            "accepted": accepted,
            "share": accepted / len(self.judged),
            "left": self.open - accepted,
            "labels_needed": decision.labels_needed,
            "hours_saved": self.seconds_a_label and accepted * self.seconds_a_label / 3600,
            "message": " ".join(self._in_words(bound, decision)),
        }

    def _in_words(self, bound: Bound, decision: "Decision") -> Iterator[str]:
        total, accepted = len(self.judged), len(decision.accepted)
        if accepted:
            yield f"The audit allows {accepted:,} of {total:,} verdicts ({accepted / total:.0%})."
            yield in_words(bound.max_error, bound.confidence, total)
            yield (
                f"Among verdicts as sure as these, it found {decision.wrong:,} of {decision.audited:,} wrong."
            )
        elif not self.open:
            yield "Nothing is left to accept, as people have labelled every judged solution."
        elif decision.labels_needed:
            yield (
                f"Nothing is accepted, as the audit is too small: it has {self.audited:,} uniform, "
                f"blind labels. "
                f"It takes at least {decision.labels_needed:,} more, and several times that to accept much."
            )
        else:
            yield (
                "Nothing is accepted, as the audit finds even the surest verdicts wrong too often. "
                "Improve the rubric, add judges or votes, allow more error, or audit more."
            )
        if accepted and self.imported:
            yield "That takes the imported labels to be a uniform sample of the judged solutions."
        if decision.unaudited:
            yield (
                f"Left to people, as the audit hardly reaches their split or their import: "
                f"{decision.unaudited:,}."
            )
        if self.outdated:
            yield f"A new rubric needs a new audit, so {self.outdated:,} older labels do not count in it."


def in_words(max_error: float, confidence: float, judged: int) -> str:
    return (
        f"With {100 * confidence:g}% confidence, "
        f"at most {100 * max_error:g}% of the {judged:,} judged solutions "
        "end with a wrong first error, where those that people label count as right."
    )


def evidence(project: Project) -> Evidence:
    from rewardmodel.evaluation.risk_control import Judged, by_confidence

    panel = verdicts.panel(project)
    theirs = verdicts.of(project, panel)
    solutions = availability.labelable(project).filter(pk__in=theirs.values("solution"))
    about = list(solutions.values_list("pk", "step_count", "problem__split", "origin", "sampling"))
    if not about:
        raise Refusal("No judge of the panel has given a verdict yet. Run a judge, or import verdicts.")
    cast = verdicts.ballots(theirs)
    settled = set(theirs.filter(verdicts.settled_by_people(project)).values_list("solution", flat=True))
    labels = verdicts.audit_labels(project).filter(solution__in=theirs.values("solution"))
    ever = set(labels.values_list("solution", flat=True))
    if since := _rubric_changed(project, panel):
        labels = labels.alias(begun=Coalesce("lease__created_at", "created_at")).filter(begun__gte=since)
    truth = dict(labels.values_list("solution", "first_error"))

    # A sample that was labelled elsewhere comes in a file of its own, which then says nothing of its reach.
    audited_sources = {(origin, sampling) for pk, _, _, origin, sampling in about if pk in truth}
    by_source = any((origin, run) in audited_sources for pk, _, _, origin, run in about if pk not in settled)

    rows = []
    for pk, steps, split, *source in about:
        stratum = (split, *source) if by_source else (split,)
        if pk in cast:
            found = verdicts.combined(cast[pk], panel)
            label = next((b.label for b in cast[pk].values() if b.first_error == found.first_error), None)
            wrong = truth[pk] != found.first_error if pk in truth else None
            rank = by_confidence(found.confidence, steps, digest(project.salt.hex, pk))
            # Judges with several votes can together favour a step that none of them names.
            rows.append((rank, Judged(pk not in settled and label is not None, wrong, stratum), label or 0))
    rows.sort(key=lambda row: row[0])
    judged, chosen = [row[1] for row in rows], [row[2] for row in rows]
    imported = labels.exclude(origin=None).exists()
    return Evidence(project, panel, judged, chosen, imported, outdated=len(ever - truth.keys()))


def _rubric_changed(project: Project, panel: list[str]) -> datetime | None:
    """When a judge of the panel last got a new version."""
    later = Rubric.objects.filter(judge__project=project, judge__name__in=panel, version__gt=1)
    return later.aggregate(last=Max("created_at"))["last"]


def preview(project: Project, bound: Bound) -> dict[str, Any]:
    found = evidence(project)
    return found.report(bound, found.decide(bound))


def accept(project: Project, bound: Bound, by: User | None) -> dict[str, Any]:
    """Accept what the audit allows, in place of whatever was accepted before."""
    projects.require_not_archived(project)
    found = evidence(project)
    decision = found.decide(bound)
    report = found.report(bound, decision)
    with transaction.atomic():
        projects.lock(project)
        earlier = acceptances.withdraw(project, by)
        if decision.accepted:
            sizes = {name: report[name] for name in ("judges", "judged", "audited")}
            made = project.acceptances.create(**bound.model_dump(), **sizes)
            table = Acceptance.labels.through
            ids = [found.labels[index] for index in decision.accepted]
            bulk.insert([bulk.unsaved(table, acceptance_id=made.pk, annotation_id=pk) for pk in ids])
            audit.record(project, by, audit.Kind.RULING, f"Accepted judges' verdicts. {report['message']}")
    if earlier:
        report["message"] += f" That replaces the {earlier:,} that were accepted before."
    return report


def audit_plan(project: Project, size: int = 1) -> BatchPlan:
    """A uniform, blind batch of judged solutions from every split."""
    return _plan(project, size, within={"verdict": "any"}, audit=True)


def rest_plan(project: Project, size: int = 1) -> BatchPlan:
    """A batch of the judged solutions that are not accepted."""
    return _plan(project, min(size, MAX_SIZE), within={"verdict": "any", "accepted": "no"})


def _plan(project: Project, size: int, **scope: Any) -> BatchPlan:
    # A label from phase 1 may take another path than the solution that was judged.
    usual = batches.like_the_last(project).mode
    mode = Mode.PHASE_2 if usual is Mode.PHASE_1 else usual
    return BatchPlan(size=size, strategy=Strategy.UNIFORM, mode=mode, **scope)
