"""Keys that mean something in a conversation's row, or where a mapping names them.

In any other row they are metadata, as they were in the first release.
"""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import Text, validated
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.keys import EXTRA_KEYS, Fields
from rewardmodel.formats.literals import parsed
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.formats.plain import Group
from rewardmodel.formats.prm800k import SUGGESTED
from rewardmodel.labels.tags import clean_tags

PARTIAL_REWARD = Note(
    "Rewards that say neither right nor wrong",
    "Only 1 is right, and 0 or less wrong. These give no outcome, and stay in the metadata.",
)
ROW_TAGS = Note(
    "Rows whose `tags` are not a list for each rated step", "They are kept as metadata, and tag no step."
)


class Extras(BaseModel):
    group: Group = None
    reward: FiniteFloat | None = None
    tags: Annotated[list[list[Text] | None] | None, BeforeValidator(parsed)] = None
    corrected_steps: Annotated[list[Text | None] | None, BeforeValidator(parsed)] = None
    made_with_suggestion: bool | None = None


NONE = Extras()


def take(fields: Fields, is_conversation: bool, notes: Notes) -> Extras:
    """Take these keys out of the row. A reward stays as metadata too, since only its verdict is stored."""
    values, mapped = fields.values, set(fields.mapping.values())
    keys = [key for key in (*EXTRA_KEYS, SUGGESTED) if key in values and (is_conversation or key in mapped)]
    if not keys:
        return NONE
    # Traces often have tags of their own, such as "production".
    if "tags" in keys and "tags" not in mapped and not _tags_steps(values):
        keys.remove("tags")
        if values.get("ratings") and "tags" in fields.names:
            notes.add(ROW_TAGS)
    given = {key: values[key] for key in keys}
    for key in set(keys) & set(fields.names) - {"reward"}:
        fields.use(key, key)
    if isinstance(reward := given.get("reward"), bool):
        given["reward"] = float(reward)
    extras = validated(Extras, given)
    if extras.reward is not None:
        fields.used[fields.names["reward"]] = "reward"
        if 0 < extras.reward != 1:
            notes.add(PARTIAL_REWARD, extras.reward)
        elif fields.lacks("correct"):
            values["correct"] = extras.reward == 1
    return extras


def _tags_steps(values: dict[str, Any]) -> bool:
    tags = parsed(values["tags"])
    return tags is None or (isinstance(tags, list) and all(isinstance(step, list | None) for step in tags))


def attach(extras: Extras, entry: Entry) -> None:
    if extras is NONE:
        return
    entry.group = extras.group
    for sample in entry.samples:
        tags = [clean_tags(names or ()) for names in extras.tags or ()]
        corrected = [text if text and text.strip() else None for text in extras.corrected_steps or ()]
        sample.tags = _for_each_rating("tags", tags, [], sample)
        sample.corrected_steps = _for_each_rating("corrected_steps", corrected, None, sample)
        sample.suggested = bool(extras.made_with_suggestion)


def _for_each_rating(name: str, values: list[Any], blank: Any, sample: Sample) -> list[Any] | None:
    """A value for each of the ratings, or None if no step has one."""
    ratings = sample.ratings or []
    rated = [index for index, rating in enumerate(ratings) if rating is not None]
    if len(values) == len(rated) < len(ratings):
        # The list passes over the steps without a rating.
        by_step = dict(zip(rated, values, strict=True))
        values = [by_step.get(index, blank) for index in range(len(ratings))]
    if any(values[len(ratings) :]):
        raise Refusal(f"`{name}` has a value for a step without a rating")
    return [*values, *[blank] * len(ratings)][: len(ratings)] if any(values) else None
