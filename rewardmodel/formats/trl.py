"""TRL's stepwise supervision: a prompt, completions, and a boolean for each."""

import json
from collections.abc import Iterator

from rewardmodel.records import Rating, Trajectory


def write(trajectory: Trajectory) -> Iterator[str]:
    """A line for the path and one for each alternative. Neutral is true.

    A boolean cannot say "unrated", so the path ends before the first step without a rating.
    """
    ratings = trajectory.ratings
    rated = ratings.index(None) if None in ratings else len(ratings)
    path = list(zip(trajectory.steps[:rated], ratings, strict=False))
    branches = [
        [*path[: other.position], (other.text, other.rating)]
        for other in trajectory.alternatives
        if other.position <= rated
    ]
    for steps in filter(None, [path, *branches]):
        row = {
            "prompt": trajectory.problem,
            "completions": [text for text, _ in steps],
            "labels": [rating is not Rating.NEGATIVE for _, rating in steps],
        }
        yield json.dumps(row) + "\n"
