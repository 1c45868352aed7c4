"""Lays a solution's labels side by side, a row for each step."""

from collections.abc import Sequence
from typing import Any

from annotation.models import Annotation
from rewardmodel.core.records import Rating
from rewardmodel.labels.labels import Completion
from rewardmodel.labels.submissions import noted_path


def rows(
    steps: Sequence[str], labels: Sequence[Annotation], scores: Sequence[float] = ()
) -> list[dict[str, Any]]:
    paths = [noted_path(row.label, row.notes) for row in labels]
    table = []
    for position, text in enumerate(steps):
        cells = [
            _cell(label, position, path[position] if position < len(path) else [], text)
            for label, path in zip(labels, paths, strict=True)
        ]
        given = [cell["taken"].rating for cell in cells if cell]
        negative = {rating is Rating.NEGATIVE for rating in given if rating is not None}
        score = scores[position] if position < len(scores) else None
        table.append({"text": text, "cells": cells, "differs": len(negative) > 1, "score": score})
    return table


def _cell(label: Annotation, position: int, noted: list[tuple[Completion, str]], text: str) -> dict[str, Any]:
    # A gold answer in phase 1 can leave the solution's path.
    if not noted or noted[0][0].text != text:
        return {}
    (taken, note), *others = noted
    cell = {"taken": taken, "note": note, "others": others, "open": any(note for _, note in others)}
    return cell | {"tags": label.tags_at(position), "corrected": label.corrected_at(position)}
