"""The kind of each error: tags on negative steps, and the steps as they should have been."""

from collections.abc import Iterable, Sequence

from rewardmodel.core.errors import Refusal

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
