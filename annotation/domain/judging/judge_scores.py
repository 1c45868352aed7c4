"""A judge, or the panel, as a source of scores. They are stored like a model's, and follow the verdicts."""

from collections import defaultdict
from itertools import chain

from django.db.models import Q, QuerySet

from annotation.domain.core import generators
from annotation.domain.corpus import stored_scores, verdicts
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.judging import asking, judges
from annotation.models import Job, ModelVersion, Project, Rubric, Score, Solution
from annotation.models.chunks import CHUNK, in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.labelers import up_to
from rewardmodel.labels import panel

PANEL, PREFIX = "judges", "judge:"


def is_name(name: str) -> bool:
    return name == PANEL or name.startswith(PREFIX)


def find(project: Project, name: str) -> ModelVersion:
    """The source that `judges` or `judge:NAME` names. Its row is made when it is first asked for."""
    if name == PANEL and not project.judges.filter(in_panel=True).exists():
        raise Refusal(f"{project} has no judge in its panel. Add one, or import verdicts.")
    base = "" if name == PANEL else judges.find(project, name.removeprefix(PREFIX)).name
    return project.model_versions.get_or_create(origin=ModelVersion.Origin.JUDGE, base=base)[0]


def choices(project: Project) -> dict[str, str]:
    """The names that `find` takes, each with a label for a form."""
    names = list(project.judges.order_by("name").values_list("name", flat=True))
    return {PANEL: "The panel of judges"} | {PREFIX + n: f"Judge {n}" for n in names} if names else {}


def name_of(source: ModelVersion) -> str:
    return PREFIX + source.base if source.base else PANEL


def _rubrics(source: ModelVersion) -> list[Rubric]:
    members = source.project.judges.filter(Q(name=source.base) if source.base else Q(in_panel=True))
    return list(filter(None, map(judges.rubric, members.order_by("name"))))


def lane(source: ModelVersion) -> Job.Lane:
    lanes = {generators.lane(rubric.settings) for rubric in _rubrics(source)}
    return next((one for one in (Job.Lane.MODEL, Job.Lane.SERVER) if one in lanes), Job.Lane.DATA)


def ask_for_missing(attempt: Attempt, source: ModelVersion, solutions: QuerySet[Solution]) -> None:
    """Have each judge that can be called give its verdict on the solutions that it was never sent."""
    originals = Solution.objects.filter(
        Q(pk__in=solutions.values("pk")) | Q(pk__in=solutions.values("duplicate_of"))
    )
    failures = {}
    for rubric in _rubrics(source):
        if (waiting := asking.waiting(rubric, originals, retry=False)).exists():
            try:
                tally = asking.ask(attempt, rubric, waiting)
            except Refusal as refusal:
                if source.base:
                    raise
                name = rubric.judge.name
                failures[name] = f"The judge {name} failed. Mend it, or take it out of the panel. {refusal}"
                if name in verdicts.judges_behind(source):
                    raise Refusal(failures[name]) from refusal
                continue
            for line in (f"New verdicts from {rubric.judge}: {tally.labelled:,}.", *tally.in_words()):
                attempt.log(line)
    # A judge counts in the panel only from its first verdict, so until then the others can do without it.
    for failure in failures.values():
        if not verdicts.judges_behind(source):
            raise Refusal(failure)
        attempt.log(f"The panel goes on without a judge that has no verdict yet. {failure}")


def refresh(attempt: Attempt, source: ModelVersion, solutions: QuerySet[Solution]) -> int:
    """Bring the scores of these solutions in line with the verdicts, and return how many changed."""
    names, changed = verdicts.judges_behind(source), 0
    theirs = verdicts.of(source.project, names)
    judged = theirs.values("solution")
    known = Q(pk__in=judged) | Q(duplicate_of__in=judged) | Q(pk__in=source.scores.values("solution"))
    rows = solutions.filter(known).order_by("pk").values_list("pk", "duplicate_of", "step_count")
    wanted = list(rows)
    for number, chunk in enumerate(batched(wanted, CHUNK)):
        attempt.advance("Reading the verdicts", number * CHUNK, len(wanted))
        labels = theirs.filter(solution__in=[original or pk for pk, original, _ in chunk])
        cast, ratings = verdicts.ballots(labels), defaultdict(list)
        for label in chain.from_iterable(in_chunks(labels)):
            ratings[label.pk] = label.label.ratings()
        fresh = {}
        for pk, original, steps in chunk:
            if ballots := cast.get(original or pk):
                votes = (
                    [ratings[b.label]] if len(b.votes) == 1 else [up_to(vote, steps) for vote in b.votes]
                    for b in ballots.values()
                )
                found = verdicts.combined(ballots, names)
                fresh[pk] = stored_scores.build(
                    source, Solution(pk=pk), panel.step_scores(votes, steps), found.clean
                )
                fresh[pk].uncertainty = found.disagreement
        stored = {row.solution_id: row for row in source.scores.filter(solution__in=[pk for pk, *_ in chunk])}
        stale = [pk for pk, *_ in chunk if _figures(stored.get(pk)) != _figures(fresh.get(pk))]
        with attempt.writing():
            source.scores.filter(solution__in=stale).delete()
            Score.objects.bulk_create([fresh[pk] for pk in stale if pk in fresh], ignore_conflicts=True)
        changed += sum(pk in fresh for pk in stale)
    return changed


def _figures(row: Score | None) -> tuple[object, ...] | None:
    return (row.score, row.uncertainty, row.step_scores) if row else None
