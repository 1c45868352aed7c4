"""The kind of each error: tags on negative steps, and the steps as they should have been."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from rewardmodel.core.errors import Refusal
from rewardmodel.labels.agreement import krippendorff_alpha

# The workbench has a key for each.
MAX_TAGS = 12
MAX_TAG_LENGTH = 40


def clean_tags(names: Iterable[str], known: Sequence[str] = ()) -> list[str]:
    """Drop blanks and repeats. A tag that differs from a known one in case or spacing is that one."""
    spelling = {name.casefold(): name for name in known}
    found: dict[str, str] = {}
    for name in filter(None, (" ".join(name.split()) for name in names)):
        if len(name) > MAX_TAG_LENGTH or not name.isprintable() or not any(map(str.isalnum, name)):
            raise Refusal(
                f"A tag needs a letter or a digit, and at most {MAX_TAG_LENGTH} printable characters: "
                f"{name[: MAX_TAG_LENGTH + 10]!r}."
            )
        found.setdefault(name.casefold(), spelling.get(name.casefold(), name))
    return list(found.values())


@dataclass(frozen=True)
class Tagging:
    """What a project asks about each negative step."""

    tags: Sequence[str] = ()
    requires_tag: bool = False
    requires_corrected_step: bool = False

    def check(
        self, position: int, negative: bool, tags: Sequence[str], corrected: str, finished: bool
    ) -> None:
        """Refuse what a labeler says of one step. Whoever stops early owes nothing more."""
        step = f"Step {position + 1}"
        if not negative:
            if tags or corrected:
                raise Refusal(f"{step} is not negative, so it takes no tag and no corrected step.")
            return
        listed = f"The project's tags are: {', '.join(self.tags)}." if self.tags else "The project has none."
        if unknown := [tag for tag in tags if tag not in self.tags]:
            raise Refusal(f"{step} has the unknown tag {unknown[0]!r}. {listed}")
        if finished and self.requires_tag and self.tags and not tags:
            raise Refusal(f"{step} needs a tag. {listed}")
        if finished and self.requires_corrected_step and not corrected:
            raise Refusal(f"{step} needs a corrected step: write it as it should have been.")


@dataclass(frozen=True)
class TagAgreement:
    """Over the pairs of labelers who both tagged one step."""

    pairs: int
    same: float | None
    """The share of pairs that gave just the same tags."""
    alpha: float | None
    """Krippendorff's, where each set of tags is a value."""
    by_tag: dict[str, tuple[int, int]]
    """The pairs in which both gave the tag, and those in which either did."""


def tag_agreement(steps: Iterable[Sequence[Collection[str]]]) -> TagAgreement:
    """Each of `steps` holds the tags from each labeler who tagged that step."""
    units = [[frozenset(tags) for tags in given] for given in steps if len(given) > 1]
    pairs = [pair for unit in units for pair in combinations(unit, 2)]
    both = Counter(tag for ours, theirs in pairs for tag in ours & theirs)
    either = Counter(tag for ours, theirs in pairs for tag in ours | theirs)
    codes = {tags: code for code, tags in enumerate(set(chain.from_iterable(units)))}
    return TagAgreement(
        pairs=len(pairs),
        same=sum(ours == theirs for ours, theirs in pairs) / len(pairs) if pairs else None,
        alpha=krippendorff_alpha([codes[tags] for tags in unit] for unit in units),
        by_tag={tag: (both[tag], count) for tag, count in either.items()},
    )
