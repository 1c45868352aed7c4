"""Which kinds of error labelers find, where, and how far they agree on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from annotation.domain.corpus import annotations
from annotation.models import Annotation, Project
from rewardmodel.labels.tags import TagAgreement, tag_agreement

MAX_COLUMNS = 8


class Breakdown(NamedTuple):
    """For each of a few generators or batches, how often each tag was given."""

    counts: Mapping[Any, Counter[str]]
    left_out: int


@dataclass(frozen=True)
class TagFigures:
    totals: Counter[str]
    by_generator: Breakdown
    by_batch: Breakdown
    agreement: TagAgreement


def figures(project: Project) -> TagFigures:
    """Count the tags of the labels that may teach a model, made here or imported."""
    by_generator: dict[str, Counter[str]] = defaultdict(Counter)
    by_batch: dict[int | None, Counter[str]] = defaultdict(Counter)
    tagged = annotations.usable(project).filter(tags__isnull=False)
    for generator, generation, tags in tagged.values_list("solution__generator", "generation", "tags"):
        given = list(chain.from_iterable(tags or ()))
        by_generator[generator].update(given)
        by_batch[generation].update(given)
    commonest = sorted(by_generator, key=lambda name: (-by_generator[name].total(), name))
    in_order = sorted(by_batch, key=lambda generation: (generation is not None, generation))
    return TagFigures(
        totals=sum(by_generator.values(), Counter()),
        by_generator=_breakdown(by_generator, commonest[:MAX_COLUMNS]),
        by_batch=_breakdown(by_batch, in_order[-MAX_COLUMNS:]),
        agreement=tag_agreement(_tags_by_step(project)),
    )


def _breakdown(counts: Mapping[Any, Counter[str]], kept: Sequence[Any]) -> Breakdown:
    return Breakdown({key: counts[key] for key in kept}, len(counts) - len(kept))


def _tags_by_step(project: Project) -> Iterable[list[list[str]]]:
    """The tags as they were given, whatever was ruled later. A reviewer had seen them, so has no say."""
    labels = annotations.current(project).filter(tags__isnull=False, kind=Annotation.Kind.WORK)
    labels = labels.exclude(source=Annotation.Source.MODEL).exclude(member__labels_excluded=True)
    given = defaultdict(list)
    for solution, steps in labels.values_list("solution", "tags"):
        for position, tags in enumerate(steps or ()):
            if tags:
                given[solution, position].append(tags)
    return given.values()
