"""What undoing an import would do, in figures and in words, and what the admin has to choose first."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import Any

from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import acceptances, annotations
from annotation.domain.corpus import import_journal as journal
from annotation.domain.exchange import importing
from annotation.domain.mending import label_upkeep
from annotation.domain.mending.undoing import project_settings, restoring
from annotation.domain.mending.undoing.plan import KEPT, PEOPLES_LABELS, Plan
from annotation.models import Annotation, Import, ModelVersion, Solution
from rewardmodel.core.settings import Settings, setting


class Fate(StrEnum):
    KEEP = "keep"
    DELETE = "delete"


class Choices(Settings, frozen=True):
    work: Fate | None = setting(
        None,
        "Work done here since",
        "Needed if there is any. Keeping it keeps the solutions and problems that it is on.",
    )
    trained: Fate | None = setting(
        None,
        "Problems that a model has trained on",
        "Needed if there are any. Keeping them keeps them out of the test split.",
    )


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{what}: {count:,}" for what, count in counts.items())


class Outlook:
    """Its `plan` is what the choices come to. Whatever is not chosen yet is kept."""

    def __init__(self, origin: Import, choices: Choices) -> None:
        self.origin, self.choices = origin, choices
        self._everything = Plan(origin, keep_work=False, keep_trained=False)
        self.work_at_stake = self._everything.lost_work()
        self.trained_at_stake = len(self._everything.pinned & self._everything.lost_problems)
        keep_work = bool(self.work_at_stake) and choices.work is not Fate.DELETE
        keep_trained = bool(self.trained_at_stake) and choices.trained is not Fate.DELETE
        self.plan = Plan(origin, keep_work, keep_trained) if keep_work or keep_trained else self._everything

    def questions(self) -> Iterator[str]:
        """The choices that are still to be made."""
        if self.work_at_stake and not self.choices.work:
            yield (
                f"Work has been done on {self.origin} since ({listed(self.work_at_stake)}). "
                f"Choose `--work keep` "
                "to keep it, with the solutions that it is on, or `--work delete` to lose it."
            )
        if self.trained_at_stake and not self.choices.trained:
            yield (
                f"Problems of {self.origin} that a model was trained or tuned on: {self.trained_at_stake:,}. "
                "Choose `--trained keep` to keep those problems, so that they cannot come back as test "
                "problems, or `--trained delete`."
            )

    def require_choices(self) -> None:
        if asked := list(self.questions()):
            raise Conflict(" ".join(["Nothing was undone.", *asked]))

    @cached_property
    def models(self) -> list[ModelVersion]:
        """The models that were trained since the import, if any has learnt from it."""
        origin = self.origin
        since = origin.project.model_versions.filter(snapshot__created_at__gt=origin.created_at)
        taught = origin.annotations.filter(annotations.FINISHED, solution__problem__trained_on=True)
        has_taught = since.exists() and (self._everything.pinned or taught.exists())
        return list(since.order_by("pk").only("origin", "base", "project")) if has_taught else []

    @cached_property
    def restored(self) -> dict[str, int]:
        words = {
            "problem": "problems that it gave an answer, a solution, metadata or a group",
            "solution": "solutions that it gave an outcome, scores or a group",
            "label": "labels that it replaced",
        }
        counts = {
            what: restoring.overwrites(self.origin, row).values(row).distinct().count()
            for row, what in words.items()
        }
        return {what: count for what, count in counts.items() if count}

    @cached_property
    def withdraws_acceptance(self) -> bool:
        return acceptances.rests_on_import(self.origin)

    def notes(self) -> Iterator[str]:
        """All that is worth knowing besides the counts and the choices."""
        plan, project = self.plan, self.origin.project
        names = project.imports.in_bulk(plan.staying())
        for heir, counts in plan.staying().items():
            if heir != KEPT:
                yield (
                    f"{importing.counted(counts)} stay, "
                    f"as {names[heir]} (import {heir}) has them too or builds "
                    "on them. They pass to that import, and take any answer, split, "
                    "outcome or score that it gave."
                )
        lost = plan.lost_labels
        if machines := sum(one.source == Annotation.Source.MODEL and not one.superseded for one in lost):
            yield f"Labels that judges or other machines made here go with their solutions: {machines:,}."
        if batches := set(plan.lost_tasks.values()) - {None}:
            numbers = project.batches.filter(pk__in=batches).order_by("generation")
            count, named = len(plan.lost_tasks), ", ".join(str(batch).lower() for batch in numbers)
            yield (
                f"{count:,} {'task leaves' if count == 1 else 'tasks leave'} {named}. "
                f"An emptied batch goes too."
            )
        conversations = (
            Solution.objects.of(project).filter(messages__isnull=False).values_list("pk", flat=True)
        )
        if "kind" in project_settings.changed_by(self.origin) and plan.lost_solutions.issuperset(
            conversations
        ):
            yield "It made this a project for agents. With no conversation left, it is one for maths again."
        if self.withdraws_acceptance:
            yield label_upkeep.WITHDRAWS_ACCEPTANCE
        if self.models:
            yield (
                f"Trained since, and not changed by this: {', '.join(map(str, self.models))}. "
                "To be rid of what was learnt from the file, train a new model without a warm start."
            )
        if project.releases.filter(created_at__gt=self.origin.created_at).exists():
            yield "Releases that were frozen since keep what they hold."
        yield from self._what_was_not_recorded()

    def _what_was_not_recorded(self) -> Iterator[str]:
        others = self.origin.project.imports.filter(published=True).exclude(pk=self.origin.pk)
        if journal.of(self.origin) is None and others.filter(pk__lt=self.origin.pk).exists():
            yield (
                "This import was made by a release that did not record what it changed. Any answer or "
                "reference solution that it gave to an earlier problem stays."
            )
        if unrecorded := others.filter(pk__gt=self.origin.pk, journal=None).order_by("pk"):
            yield (
                "It is not known which rows these later imports repeated, so import them again afterwards: "
                f"{', '.join(map(str, unrecorded))}."
            )

    def in_words(self) -> Iterator[str]:
        yield f"What goes: {importing.counted(self.plan.going())}."
        if lost := self.plan.lost_work():
            hours = " Its hours leave the labelers' report." if PEOPLES_LABELS in lost else ""
            yield f"So does work done here ({listed(lost)}).{hours}"
        if kept := self.plan.staying().get(KEPT):
            yield f"What is kept, under an import of its own: {importing.counted(kept)}."
        if self.restored:
            yield f"What is put back as it was: {listed(self.restored)}."

    def report(self) -> dict[str, Any]:
        staying = self.plan.staying()
        nothing = dict.fromkeys(self.plan.going(), 0)
        return {
            "import": self.origin.pk,
            "name": self.origin.name,
            **self.plan.going(),
            "restored": sum(self.restored.values()),
            "kept": staying.pop(KEPT, nothing),
            "passed_on": {key: sum(counts[key] for counts in staying.values()) for key in nothing},
            "work_at_stake": self.work_at_stake,
            "work_deleted": self.plan.lost_work(),
            "trained_at_stake": self.trained_at_stake,
            "models": [model.pk for model in self.models],
            "summary": " ".join(self.in_words()),
            "notes": list(self.notes()),
        }
