"""Which of a file's labels are new, and of which stored labels it has another version."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from hashlib import blake2b
from typing import Any

from annotation.domain.corpus import import_journal as journal
from annotation.models import Annotation, Import, bulk
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.formats import prm800k

Standing = Annotation.Standing

COLUMNS = ("pk", "solution", "fingerprint", "labeler", "source", "method", "kind", "superseded", "standing")
CHUNK = 500


class CopyCounter:
    """Counts how often each thing has come up in a file, in far less memory than the things would take."""

    def __init__(self) -> None:
        self._copies: dict[bytes, int] = {}

    def earlier(self, thing: tuple[Any, ...]) -> int:
        """Count this copy, and return how many came before it."""
        key = blake2b(ascii(thing).encode(), digest_size=16).digest()
        earlier = self._copies.get(key, 0)
        self._copies[key] = earlier + 1
        return earlier


class LabelMatcher:
    """A stored label is outdated if the file has others by its author on its solution, but not that one."""

    def __init__(self, origin: Import, replace: bool, notes: Counter[str]) -> None:
        self.origin, self.replace, self.notes = origin, replace, notes
        self._copies = CopyCounter()
        self._relabelled: set[int] = set()
        self._restated: set[int] = set()
        self._repeated: set[int] = set()

    def new_among(self, labels: Sequence[Annotation]) -> list[Annotation]:
        earlier = Annotation.objects.filter(solution__in={label.solution.pk for label in labels} - {None})
        copies: dict[Hashable, list[int]] = defaultdict(list)
        replaced_copies: dict[Hashable, list[int]] = defaultdict(list)
        by_author: dict[Hashable, dict[int, str]] = defaultdict(dict)
        ruled, makers = set(), {(label.labeler, _maker(label)) for label in labels}
        columns = (*COLUMNS, "model_name", "origin", "origin__name", "member__user__pseudonym")
        for row in earlier.exclude(origin=self.origin).values_list(*columns, named=True):
            made_by = [None, *((labeler, _maker(row)) for labeler in ("", row.labeler))]
            if row.origin__name == self.origin.name:
                # The same file again, said to be by someone else, holds the same labels.
                made_by += [(row.labeler, maker) for labeler, maker in makers if labeler == row.labeler]
            for who in set(made_by):
                found = replaced_copies if row.superseded and row.origin else copies
                found[row.solution, row.fingerprint, who].append(row.pk)
            if row.kind == Annotation.Kind.WORK and not row.superseded:
                name = str(row.member__user__pseudonym or row.labeler)
                by_author[_author(row.solution, name, row)][row.pk] = row.fingerprint
            if row.standing == Standing.UPHELD and not row.superseded:
                ruled.add(row.solution)

        new = []
        for label in labels:
            # A record's fingerprint has its labeler in it, and a plain row's does not.
            key = (
                label.solution.pk,
                label.fingerprint,
                None if label.header else (label.labeler, _maker(label)),
            )
            # Replacing may go back to a version that was itself replaced, which is then stored anew.
            goes_back = self.replace and not label.superseded
            stored = copies[key] + ([] if goes_back else replaced_copies[key])
            is_new = not stored or (copy := self._copies.earlier((*key, goes_back))) >= len(stored)
            if not is_new:
                self._repeated.add(stored[copy])
            if label.kind == Annotation.Kind.WORK and not label.superseded:
                author = _author(label.solution.pk, label.labeler, label)
                self._compare(label, is_new, by_author.get(author, {}))
            if is_new:
                new.append(label)
                if label.solution.pk in ruled and label.source != Annotation.Source.MODEL:
                    self._put_after_the_ruling(label)
        return new

    def _compare(self, label: Annotation, is_new: bool, authors_labels: dict[int, str]) -> None:
        same = {pk for pk, fingerprint in authors_labels.items() if fingerprint == label.fingerprint}
        self._restated |= same
        # Otherwise the label is stored under another name, and this author would be left with none.
        if is_new or same:
            self._relabelled.update(authors_labels)

    def _put_after_the_ruling(self, label: Annotation) -> None:
        self.notes["New labels that do not count, as a reviewer's ruling on their solution holds"] += 1
        if label.standing == Standing.UPHELD:
            label.standing = Standing.UNREVIEWED

    def settle(self) -> tuple[int, int]:
        """Supersede the outdated labels if that was asked for. Return how many were, and could be."""
        bulk.insert([journal.entry(self.origin, {}, label_id=pk) for pk in sorted(self._repeated)])
        outdated, count = sorted(self._relabelled - self._restated), 0
        for start in range(0, len(outdated), CHUNK):
            rows = Annotation.objects.filter(
                pk__in=outdated[start : start + CHUNK], origin__isnull=False, standing=Standing.UNREVIEWED
            )
            if self.replace:
                # A ruling locks labels in the order of their ids, so the same order cannot deadlock with it.
                locked = rows.order_by("pk").select_for_update(no_key=True).values_list("pk", flat=True)
                bulk.insert([journal.replacement(self.origin, pk) for pk in locked])
                count += Annotation.objects.filter(pk__in=list(locked)).update(superseded=True)
            else:
                count += rows.count()
        if not self.replace:
            return 0, count
        self.notes["Earlier labels that were replaced"] += count
        self.notes["Earlier labels that stay, as they were made here or ruled on"] += len(outdated) - count
        return count, 0


def _maker(label: Any) -> tuple[str, ...]:
    """A person who agrees with a machine, or one judge with another, has still made a label of their own."""
    return (
        str(label.source),
        str(label.method),
        label.model_name if label.method == AutolabelMethod.JUDGE else "",
    )


def _author(solution_id: int, labeler: str, label: Any) -> Hashable:
    return solution_id, "" if prm800k.is_nameless(labeler) else labeler, _maker(label)
