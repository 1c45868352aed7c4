"""Puts a question into the workbench, which labeling, corrections, rulings and the tutorial share."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain, repeat
from typing import Any, NamedTuple

from django.http import HttpRequest

from annotation.domain.labeling.offers import Question
from annotation.templatetags.display import excerpt
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode
from rewardmodel.labels.submissions import Offer
from rewardmodel.labels.tags import Tagging

# The keys that nothing else uses, one for each of a project's tags.
TAG_KEYS = "4567890QDHIL"
# A solution gets an outline from this many steps, or this many characters.
OUTLINE_FROM = 10
LONG_TEXT = 6000
# Steps of this many characters fill a phone's screen.
LONG_STEP = 500


class Card(NamedTuple):
    """A candidate step. `parent` is the number of the card that it follows, or -1."""

    number: int
    parent: int
    depth: int
    text: str
    ends: bool
    shown: bool
    optional: bool


def cards(offer: Offer) -> Iterator[Card]:
    """Level by level, so that whichever cards the script shows are in reading order."""
    number = 0
    level: list[tuple[int, list[str]]] = [(-1, [])]
    while level:
        following = []
        for parent, prefix in level:
            needed = max(1, len(offer.candidates(prefix, fresh=False)))
            for index, text in enumerate(offer.candidates(prefix)):
                path = [*prefix, text]
                own = offer.mode is not Mode.PHASE_1 and index == 0
                yield Card(number, parent, len(prefix), text, path in offer.all_paths, own, index >= needed)
                # Another solution may go on where the rated one ends, but its steps are not to be rated.
                if offer.mode is Mode.PHASE_1 or (own and len(path) < len(offer.paths[0])):
                    following.append((number, path))
                number += 1
        level = following


def context(question: Question, submit_url: str, **options: Any) -> dict[str, Any]:
    """The context of `labeling/workbench.html`.

    Among the options, `key` names the browser's copy of the draft and `draft` is the server's. `start` is a
    stored answer to correct, and `reload_url` is where to go after a conflict.
    """
    offer, transcript = question.offer, question.transcript
    shown = [(card, transcript.steps[card.depth] if transcript else None) for card in cards(offer)]
    tagging = Tagging() if offer.mode is Mode.PHASE_1 else offer.tagging
    return {
        "question": question,
        "transcript": transcript,
        "cards": shown,
        "outline": _outline(question),
        "roomy": bool(transcript) or sum(map(len, offer.paths[0])) > LONG_STEP * len(offer.paths[0]),
        "tagging": asdict(tagging),
        "tag_keys": list(zip(tagging.tags, chain(TAG_KEYS, repeat("")), strict=False)),
        "submit_url": submit_url,
        **options,
    }


def _outline(question: Question) -> list[str]:
    """Each step's first words, for a solution that is long enough to get lost in."""
    steps = question.offer.paths[0]
    if question.offer.mode is Mode.PHASE_1 or (
        len(steps) < OUTLINE_FROM and sum(map(len, steps)) < LONG_TEXT
    ):
        return []
    if question.transcript:
        turns = (step.turn for step in question.transcript.steps)
        steps = [", ".join(f"{call.name}()" for call in turn.calls) or turn.text for turn in turns]
    return [excerpt(step, 70) for step in steps]


def answer(request: HttpRequest) -> Any:
    try:
        return json.loads(request.POST.get("answer", ""))
    except (ValueError, RecursionError):
        raise Refusal("The answer is not valid JSON.") from None
