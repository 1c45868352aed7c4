"""Puts a question into the workbench, which labeling, corrections, rulings and the tutorial share."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.http import HttpRequest

from annotation.domain.labeling.offers import Question
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode
from rewardmodel.labels.submissions import Offer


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
    return {"question": question, "cards": list(cards(question.offer)), "submit_url": submit_url, **options}


def answer(request: HttpRequest) -> Any:
    try:
        return json.loads(request.POST.get("answer", ""))
    except (ValueError, RecursionError):
        raise Refusal("The answer is not valid JSON.") from None
