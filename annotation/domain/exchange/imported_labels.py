"""A file's ratings as labels, with who or what made each."""

from functools import cache

from annotation.domain.corpus import annotations
from annotation.models import Annotation, Import
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.formats import messages, prm800k
from rewardmodel.formats.entries import Sample
from rewardmodel.labels.labels import label_from_ratings


def build(origin: Import, labels_by: str, sample: Sample) -> Annotation | None:
    """The sample's label, unsaved and without its solution, or None if it has none."""
    common = {
        "project_id": origin.project_id,
        "origin_id": origin.pk,
        **_source_fields(labels_by),
    }
    if sample.ratings:
        label, mode = label_from_ratings(sample.steps or [], sample.ratings)
        common |= _stated_source(sample.labeler) if sample.conversation else {}
        common |= {"tags": sample.tags, "corrected_steps": sample.corrected_steps}
        labeler = sample.labeler.removeprefix(messages.JUDGE) if sample.conversation else sample.labeler
        return annotations.build(label, mode=mode, labeler=labeler, **common)
    record = sample.record
    if not (record and record.tally):
        return None
    common |= _stated_source(record.labeler or "")
    kind = "screening" if record.screening else "gold" if record.quality_control else "work"
    return annotations.from_tally(
        record.tally,
        mode=record.mode,
        made_at=record.made_at,
        document=record.document,
        header=record.header,
        fingerprint=record.fingerprint,
        suggested=record.suggested,
        **common
        | {"kind": kind, "generation": record.generation, "labeler": record.labeler or ""}
        | record.more,
    )


def without_our_own(labels: list[Annotation]) -> list[Annotation]:
    """Leave out labels that were made here and exported as ratings, by which alone they can be known."""
    rated = (row for row in labels if row.solution.pk and not row.header)
    named = [row for row in rated if prm800k.is_pseudonym(row.labeler) or row.method == AutolabelMethod.JUDGE]
    if not named:
        return labels
    stored = Annotation.objects.filter(solution__in={row.solution.pk for row in named}, header="")
    ours = {
        (row.solution_id, _exported_labeler(row), _rated(row))
        for row in stored.filter(origin=None).select_related("member__user")
    }
    return [
        row
        for row in labels
        if row.header or (row.solution.pk, _exported_labeler(row), _rated(row)) not in ours
    ]


def _exported_labeler(row: Annotation) -> str:
    if row.method == AutolabelMethod.JUDGE:
        return messages.JUDGE + row.model_name
    if row.origin_id:
        return row.labeler
    return str(row.member.user.pseudonym) if row.member else prm800k.nameless(row.source, row.method)


def _rated(row: Annotation) -> tuple[tuple[int, int], ...]:
    return tuple((step, rating) for step, rating in enumerate(row.label.ratings()) if rating is not None)


def _stated_source(labeler: str) -> dict[str, str]:
    """An export gives the source of a label that no person made as its labeler, such as `model:judge`."""
    if labeler.startswith(messages.JUDGE):
        return _source_fields(AutolabelMethod.JUDGE.value)
    source, _, method = labeler.partition(":")
    if source not in prm800k.NOT_PEOPLE:
        return {}
    return _source_fields(method if source == "model" and method in list(AutolabelMethod) else source)


@cache
def _source_fields(name: str) -> dict[str, str]:
    """Turn the name of a source, or of an autolabel method, into an annotation's fields."""
    return (
        {"source": Annotation.Source.MODEL, "method": name}
        if name in list(AutolabelMethod)
        else {"source": name, "method": ""}
    )
