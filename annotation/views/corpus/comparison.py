"""Lays a solution's labels side by side, a row for each step."""

from collections.abc import Sequence
from typing import Any

from annotation.models import Annotation
from rewardmodel.core.records import Rating


def rows(
    steps: Sequence[str], labels: Sequence[Annotation], scores: Sequence[float] = ()
) -> list[dict[str, Any]]:
    paths = [row.label.path() for row in labels]
    table = []
    for position, text in enumerate(steps):
        cells = [
            {
                # A gold answer in phase 1 can leave the solution's path.
                "step": path[position]
                if position < len(path) and path[position].taken.text == text
                else None,
                "note": row.notes.get(str(position)),
            }
            for row, path in zip(labels, paths, strict=True)
        ]
        given = [cell["step"].taken.rating for cell in cells if cell["step"]]
        negative = {rating is Rating.NEGATIVE for rating in given if rating is not None}
        score = scores[position] if position < len(scores) else None
        table.append({"text": text, "cells": cells, "differs": len(negative) > 1, "score": score})
    return table
