"""Making annotations, and which of them count for what."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from django.db.models import Case, Count, Exists, IntegerField, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.models import Annotation, Membership, Problem, Project, Solution, bulk
from annotation.models.chunks import in_chunks
from rewardmodel.core.records import AutolabelMethod, FinishReason, Mode, Trajectory
from rewardmodel.formats import prm800k
from rewardmodel.labels import labels
from rewardmodel.labels.agreement import Verdict
from rewardmodel.labels.labels import Label, Tally
from rewardmodel.labels.submissions import MAX_TIME, Submission
from rewardmodel.selection.picks import MODEL_REASONS

FINISHED = Q(finish_reason__in=[FinishReason.SOLUTION, FinishReason.FOUND_ERROR])
HAS_VERDICT = Q(has_verdict=True)
ONLY_FLAGS = ~HAS_VERDICT & Q(positives=0, neutrals=0, negatives=0)
MODEL_SELECTED = Q(lease__task__reason__in=MODEL_REASONS)
QUALITY_CONTROL_KINDS = (Annotation.Kind.GOLD, Annotation.Kind.SCREENING)
QUALITY_CONTROL = Q(kind__in=QUALITY_CONTROL_KINDS)
UPHELD = Q(standing=Annotation.Standing.UPHELD)
# Subqueries here and below: they find few rows once, where a join would look one up for each label.
# A label that a reviewer accepted is the reviewer's word too, so it outlasts its labeler's exclusion.
BY_EXCLUDED = Q(member__in=Membership.objects.filter(labels_excluded=True)) & ~UPHELD
ON_BAD_PROBLEM = Q(solution__in=Solution.objects.filter(problem__in=Problem.objects.filter(retired=True)))
_RULED = Annotation.objects.filter(UPHELD, FINISHED, ~QUALITY_CONTROL, superseded=False)
# A ruling speaks for its solution alone, whatever labels come after it.
AFTER_A_RULING = Q(solution__in=_RULED.exclude(origin__published=False).values("solution")) & ~UPHELD

# Why a label teaches a model nothing, in the order in which the reasons are counted.
LEFT_OUT = {
    "gold and screening answers": QUALITY_CONTROL,
    "made by a model": Q(source=Annotation.Source.MODEL),
    "by excluded labelers": BY_EXCLUDED,
    "late": Q(counted=False),
    "set aside by a ruling": Q(standing=Annotation.Standing.SET_ASIDE),
    "on bad problems": ON_BAD_PROBLEM,
    "unfinished": ~FINISHED,
    "made after a ruling": AFTER_A_RULING,
}


def build(label: Label, **fields: Any) -> Annotation:
    """An unsaved annotation whose columns say what its label says."""
    document = prm800k.document(label)
    fingerprint = prm800k.fingerprint(prm800k.UNKNOWN_LABELER, None, document)
    annotation = from_tally(label.tally(), document=document, fingerprint=fingerprint, **fields)
    annotation.label = label
    return annotation


def from_tally(tally: Tally, **fields: Any) -> Annotation:
    verdict = Verdict.of(tally.errors, Mode(fields["mode"]))
    return bulk.unsaved(
        Annotation,
        finish_reason=tally.finish_reason,
        has_verdict=tally.has_verdict,
        first_error=verdict.first_error,
        errors_digest=verdict.errors_digest,
        flagged=tally.flagged,
        positives=tally.positives,
        neutrals=tally.neutrals,
        negatives=tally.negatives,
        seconds=max(0, min(tally.total_time, MAX_TIME)) / 1000,
        **fields,
    )


def build_for(member: Membership, label: Label, submission: Submission, **fields: Any) -> Annotation:
    """An unsaved annotation that a member made here, just now."""
    tags, corrected_steps = submission.step_tags(member.project.tags), submission.step_corrections()
    annotation = build(
        label,
        project_id=member.project_id,
        member=member,
        comment=submission.comment.strip(),
        notes=submission.notes(label),
        tags=tags if any(tags) else None,
        corrected_steps=corrected_steps if any(corrected_steps) else None,
        created_at=timezone.now(),
        **fields,
    )
    # The same as its exported record's, so that importing our own export adds nothing.
    made_at = prm800k.timestamp(annotation.created_at)
    annotation.fingerprint = prm800k.fingerprint(str(member.user.pseudonym), made_at, annotation.document)
    return annotation


def current(project: Project) -> QuerySet[Annotation]:
    """Every label but those that a correction replaced."""
    return Annotation.objects.of(project).filter(superseded=False)


def usable(project: Project) -> QuerySet[Annotation]:
    """Labels that may teach a model, once any conflict between them is settled."""
    return _without(current(project), LEFT_OUT.values())


def _without(rows: QuerySet[Annotation], reasons: Iterable[Q]) -> QuerySet[Annotation]:
    for reason in reasons:
        rows = rows.exclude(reason)
    return rows


def reported_problems(project_id: int, member_id: int) -> QuerySet[Annotation, Any]:
    """Ids of the problems that a member reported as bad, unless a reviewer has rejected the report."""
    reports = Annotation.objects.filter(
        project=project_id, member=member_id, finish_reason=FinishReason.BAD_PROBLEM, superseded=False
    )
    return reports.exclude(standing=Annotation.Standing.SET_ASIDE).values("solution__problem")


def labelled_twice(project: Project) -> QuerySet[Annotation, Any]:
    """Ids of the solutions that have more than one label."""
    counted = Annotation.objects.filter(project=project).values("solution").annotate(labels=Count("*"))
    return counted.filter(labels__gt=1).values("solution")


def _differing(project: Project, rows: QuerySet[Annotation]) -> QuerySet[Annotation, Any]:
    """Ids of the solutions on which `rows` hold different values of some part of their stored `Verdict`."""
    return (
        rows.filter(HAS_VERDICT, solution__in=labelled_twice(project))
        .values("solution")
        .annotate(
            first=Count(Coalesce("first_error", Value(-1)), distinct=True),
            later=Count("errors_digest", distinct=True, filter=~Q(errors_digest="")),
        )
        .filter(Q(first__gt=1) | Q(later__gt=1))
        .values("solution")
    )


def conflicts(project: Project) -> QuerySet[Annotation, Any]:
    """Ids of the solutions that stay out of training, as their labels conflict and no ruling settles it."""
    return _differing(project, usable(project))


def disagreements(project: Project) -> QuerySet[Annotation, Any]:
    """Ids of the solutions in conflict, and of those on which a later label differs from the ruling."""
    reasons = (reason for reason in LEFT_OUT.values() if reason is not AFTER_A_RULING)
    return _differing(project, _without(current(project), reasons))


def settled(project: Project) -> QuerySet[Annotation]:
    return usable(project).exclude(solution__in=conflicts(project))


def verdicts(project: Project) -> QuerySet[Annotation]:
    """The settled labels that find an error or find their solution clean, which can serve as the truth."""
    return settled(project).filter(HAS_VERDICT)


def exclude_model_selected(labels: QuerySet[Annotation]) -> QuerySet[Annotation]:
    """Leave out the solutions that are labelled only because a model picked them, as they bias any measure.

    A solution with an imported label, or from a uniform pick, stays even if a model picked it as well.
    Labels that were made with a judge's suggestion in sight are left out too.
    """
    work = Annotation.objects.filter(solution=OuterRef("solution"), kind=Annotation.Kind.WORK)
    work = work.exclude(source=Annotation.Source.MODEL)
    biased = MODEL_SELECTED | Q(suggested=True)
    return labels.filter(~Exists(work.filter(biased)) | Exists(work.exclude(biased)), suggested=False)


def model_labels(
    project: Project, methods: Sequence[str], agreed: bool = False, beside_people: bool = False
) -> QuerySet[Annotation]:
    """Machines' labels that decide, of solutions that no person has judged unless `beside_people`.

    Methods or judges that differ on a solution leave it out. With `agreed` a label needs a second method
    to give the same first error, whatever the others say.
    """
    labels = current(project).filter(HAS_VERDICT, source=Annotation.Source.MODEL, method__in=methods)
    labels = labels.exclude(standing=Annotation.Standing.SET_ASIDE).alias(
        error=Coalesce("first_error", Value(-1))
    )
    alike = labels.filter(solution=OuterRef("solution"))
    others = alike.exclude(method=OuterRef("method"))
    rivals = alike.filter(~Q(method=OuterRef("method")) | Q(method=AutolabelMethod.JUDGE))
    theirs = Coalesce(OuterRef("first_error"), Value(-1), output_field=IntegerField())
    kept = labels.filter(
        Exists(others.filter(error=theirs)) if agreed else ~Exists(rivals.exclude(error=theirs))
    )
    kept = kept.filter(solution__problem__retired=False)
    return kept if beside_people else kept.exclude(solution__in=usable(project).values("solution"))


def order_by_precedence(rows: QuerySet[Annotation]) -> QuerySet[Annotation]:
    """Order by solution, and put first the label that speaks for it.

    That is a ruling's, or else one with a verdict: the fullest of those, and then the oldest.
    """
    rank = Case(
        When(UPHELD, then=0), When(~HAS_VERDICT, then=3), When(mode=Mode.EVERY_STEP, then=1), default=2
    )
    return rows.order_by("solution", rank, "pk")


def by_solution(rows: QuerySet[Annotation]) -> Iterator[list[Annotation]]:
    chunks = in_chunks(order_by_precedence(rows).select_related("solution__problem"))
    return (list(group) for _, group in groupby(chain.from_iterable(chunks), key=lambda row: row.solution_id))


def trajectory(agreeing: list[Annotation]) -> Trajectory:
    lead = agreeing[0]
    return labels.trajectory(lead.solution.problem.text, [row.label for row in agreeing], Mode(lead.mode))
