"""Asking a judge about solutions, and storing its verdicts as they come."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.domain.core import generators
from annotation.domain.corpus import annotations, availability, corpus, verdicts
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Acceptance, Annotation, JudgeCall, Rubric, Solution
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.labelers import Subject, judge, up_to
from rewardmodel.labels.labels import label_from_ratings
from rewardmodel.labels.panel import FirstError, consensus

# Verdicts are stored after this many, so that a stopped job loses few of the calls that it paid for.
CHUNK = 16


@dataclass
class Tally:
    labelled: int = 0
    errors: int = 0
    unreadable: int = 0
    refused: int = 0
    refusal: str = ""
    """The server's latest message."""
    no_longer_accepted: int = 0

    def in_words(self) -> Iterator[str]:
        if self.unreadable:
            yield (
                f"Without a label, since the reply named no step: {self.unreadable:,}. "
                "If it was cut off, raise the maximum of new tokens."
            )
        if self.refused:
            yield f"Without a label, since the server refused: {self.refused:,}. {self.refusal}"
        if self.no_longer_accepted:
            yield (
                f"Accepted labels that were withdrawn, as their verdicts are new: "
                f"{self.no_longer_accepted:,}."
            )


def waiting(rubric: Rubric, solutions: QuerySet[Solution], retry: bool = True) -> QuerySet[Solution]:
    """Keep the solutions that have no verdict from this version. Without `retry`, only those never sent."""
    # Verdicts that were imported, or stored before judges had names, belong to the first version.
    by_this_version = Q(judge_call__rubric=rubric) | (Q(judge_call=None) if rubric.version == 1 else Q())
    done = verdicts.of(rubric.judge.project, [rubric.judge.name]).filter(
        by_this_version, solution=OuterRef("pk")
    )
    solutions = solutions.filter(availability.LABELABLE, ~Exists(done))
    failed = rubric.calls.filter(solution=OuterRef("pk"), steps_digest=OuterRef("steps_digest"), votes=[])
    return solutions if retry else solutions.filter(~Exists(failed))


def ask(attempt: Attempt, rubric: Rubric, solutions: QuerySet[Solution], as_labels: bool = True) -> Tally:
    """Get a verdict on each solution, which replaces the judge's earlier one unless this is only a trial."""
    tally, stage, total = Tally(), f"Asking {rubric.judge}", solutions.count()
    paid_for = rubric.calls.filter(solution=OuterRef("pk"), steps_digest=OuterRef("steps_digest")).exclude(
        votes=[]
    )
    if as_labels:
        tried = rubric.calls.filter(solution__in=solutions.filter(Exists(paid_for)), annotation=None)
        paid_for = paid_for.filter(annotation=None)
    new = in_chunks(solutions.filter(~Exists(paid_for)).select_related("problem").order_by("pk"))
    subjects = ((one, Subject.of(one.model_input)) for one in chain.from_iterable(new))
    generator = generators.start(attempt.job.project, rubric.settings, log=attempt.log)
    calls: list[JudgeCall] = []
    seen = 0
    try:
        for answer in judge.ask(subjects, generator, rubric.settings):
            if answer:
                calls.append(_call(rubric, *answer, tally))
                seen += 1
            attempt.advance(stage, seen, total)
            if len(calls) >= CHUNK and tally.refused < seen:
                _store(attempt, calls, tally, as_labels)
                calls = []
    except Refusal:
        _store(attempt, [call for call in calls if not call.refusal], tally, as_labels)
        raise
    # One refusal says little of a server that has answered before. Stored, it is not sent again for a batch.
    is_one_prompt = seen == 1 and rubric.calls.filter(refusal="").exists()
    if seen and tally.refused == seen and not is_one_prompt:
        raise Refusal(f"{rubric.judge} gave no verdict, as every request was refused. {tally.refusal}")
    _store(attempt, calls, tally, as_labels)
    for chunk in in_chunks(tried.exclude(votes=[]).select_related("solution")) if as_labels else ():
        _store(attempt, chunk, tally, as_labels)
    return tally


def first_error(call: JudgeCall) -> FirstError:
    return consensus([call.votes], 1).first_error


def _call(rubric: Rubric, solution: Solution, judgement: judge.Judgement, tally: Tally) -> JudgeCall:
    if judgement.refusal:
        tally.refused, tally.refusal = tally.refused + 1, judgement.refusal
    elif not judgement.votes:
        tally.unreadable += 1
    return JudgeCall(rubric=rubric, solution=solution, steps_digest=solution.steps_digest, **vars(judgement))


def _store(attempt: Attempt, calls: list[JudgeCall], tally: Tally, as_labels: bool) -> None:
    with attempt.writing():
        digests = corpus.lock_steps(call.solution_id for call in calls)
        for call in calls:
            if call.solution_id not in digests:
                call.solution = None
            elif (
                as_labels and call.votes and call.solution and digests[call.solution.pk] == call.steps_digest
            ):
                _label(call, call.solution, tally)
            call.save()


def _label(call: JudgeCall, solution: Solution, tally: Tally) -> None:
    made_by = {"method": AutolabelMethod.JUDGE, "model_name": call.rubric.judge.name, "solution": solution}
    if Annotation.objects.filter(**made_by, superseded=False).update(superseded=True):
        # The audit measured the verdicts as they were, so a new one is not accepted in an old one's place.
        chosen = Acceptance.labels.through.objects.filter(
            annotation__solution=solution, acceptance__withdrawn_at=None
        )
        tally.no_longer_accepted += chosen.delete()[0]
    error = first_error(call)
    label, mode = label_from_ratings(solution.steps, up_to(error, solution.step_count))
    call.annotation = annotations.build(
        label,
        project_id=solution.project_id,
        source=Annotation.Source.MODEL,
        mode=mode,
        comment=call.reasoning,
        **made_by,
    )
    call.annotation.save()
    call.reasoning = ""
    tally.labelled += 1
    tally.errors += error is not None
