"""The options of an export or a release, and the labels that they select."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from enum import StrEnum
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.domain.corpus import annotations, verdicts
from annotation.models import Annotation, Project, Solution
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import storable
from rewardmodel.formats.writing import Neutral, Output


class Source(StrEnum):
    HUMAN = "human"
    MODEL = "model"
    SIMULATED = "simulated"
    ALL = "all"


class Options(Settings, frozen=True):
    format: Output = setting(Output.PRM800K, "Format", "Default: prm800k.")
    source: Source | None = setting(None, "Labels by", "Default: people, or in the native format any source.")
    resolved: bool = setting(
        False,
        "One resolved label a solution",
        "What training uses: it follows rulings, and has no gold answers, unfinished labels or conflicts.",
    )
    split: Split | None = setting(None, "Split", "Default: all.")
    generation: int | None = setting(
        None, "Batch", "Its number, which PRM800K calls the generation. Screening is -1.", ge=-1, lt=2**31
    )
    labeler: str | None = setting(
        None, "Labeler", "A user name, a judge's name, or a pseudonym from an export.", max_length=200
    )
    since: date | None = setting(None, "Made on or after", "A date, such as 2026-01-31.", ge=date(1970, 1, 1))
    until: date | None = setting(None, "Made on or before", "A date.", ge=date(1970, 1, 1))
    without_quality_control: bool = setting(
        False, "Leave out gold and screening answers", "They would give the questions away to a labeler."
    )
    without_unfinished: bool = setting(False, "Leave out unfinished labels", "Give-ups and bad problems.")
    agreed: bool = setting(False, "Only where two methods agree", "Of machines' labels, on the first error.")
    accepted: bool = setting(
        False, "Of machines' labels, only accepted verdicts", "One for each solution that needs no person."
    )
    without_suggested: bool = setting(
        False, "Leave out labels made with a suggestion", "Their labeler saw a judge's verdict."
    )
    neutral: Neutral = setting(
        Neutral.POSITIVE, "Neutral counts as", "In trl and math-shepherd, which have only two ratings."
    )

    @property
    def chooses_labels(self) -> bool:
        """Whether a filter is set that only a labelled solution can meet."""
        narrows = self.source not in (None, Source.ALL) or self.generation is not None
        return narrows or any((self.labeler, self.since, self.until, self.resolved, self.accepted))

    @property
    def sources(self) -> list[str]:
        if self.accepted and not self.source and self.format is not Output.NATIVE:
            return [Source.HUMAN, Source.MODEL]
        source = self.source or (Source.ALL if self.format is Output.NATIVE else Source.HUMAN)
        return Annotation.Source.values if source is Source.ALL else [source]

    def in_words(self) -> Iterator[str]:
        """Yield a sentence for each filter that is set."""
        for about in Options.described()[1:]:
            if (value := getattr(self, about.name)) != about.default:
                yield f"{about.title}." if value is True else f"{about.title}: {value}."


def selected(project: Project, options: Options) -> list[QuerySet[Annotation]]:
    """The labels to write. Resolved ones come in two parts: people's, then machines' for other solutions."""
    wanted = Q(source__in=options.sources)
    conversations = Q(solution__in=Solution.objects.filter(project=project, messages__isnull=False))
    if options.format is Output.MESSAGES:
        wanted &= conversations
    elif not options.format.holds_conversations:
        wanted &= ~conversations
    if options.split:
        wanted &= Q(solution__problem__split=options.split)
    if options.generation is not None:
        wanted &= Q(generation=options.generation)
    if options.labeler:
        wanted &= _made_by(project, storable(options.labeler))
    if options.since:
        wanted &= Q(made__date__gte=options.since)
    if options.until:
        wanted &= Q(made__date__lte=options.until)
    if options.without_quality_control:
        wanted &= ~annotations.QUALITY_CONTROL
    if options.without_unfinished:
        wanted &= annotations.FINISHED
    if options.without_suggested:
        wanted &= Q(suggested=False)
    if options.accepted:
        wanted &= Q(pk__in=verdicts.accepted(project).values("pk")) | ~Q(source=Annotation.Source.MODEL)

    if options.resolved:
        alone = options.source is Source.MODEL
        parts = [
            annotations.settled(project),
            verdicts.teaching(project, list(AutolabelMethod), options.agreed, options.accepted, alone),
        ]
    else:
        versions = (
            Annotation.objects.of(project)
            if options.format is Output.NATIVE
            else annotations.current(project)
        )
        parts = [versions.exclude(annotations.BY_EXCLUDED)]
        if options.agreed:
            seconded = annotations.model_labels(
                project, list(AutolabelMethod), agreed=True, beside_people=True
            )
            wanted &= Q(pk__in=seconded.values("pk")) | ~Q(source=Annotation.Source.MODEL)
    return [part.alias(made=Coalesce("made_at", "created_at")).filter(wanted) for part in parts]


def _made_by(project: Project, name: str) -> Q:
    known = Q(user__username=name)
    with suppress(ValueError):
        known |= Q(user__pseudonym=UUID(name))
    if member := project.members.filter(known).first():
        return Q(member=member) | Q(labeler=str(member.user.pseudonym))
    if project.judges.filter(name=name).exists():
        return Q(method=AutolabelMethod.JUDGE, model_name=name) | Q(labeler=name)
    if not Annotation.objects.of(project).filter(labeler=name).exists():
        raise Refusal(f"{project} has no labeler {name!r}. Give a user name, or a pseudonym from an export.")
    return Q(labeler=name)
