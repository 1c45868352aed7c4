"""Labels from a larger PRM, as in the paper's small-scale studies."""

from collections.abc import Sequence

from rewardmodel.records import Rating
from rewardmodel.scores import predicted_error

# A step is wrong when P(negative) is over 0.2.
THRESHOLD = 0.8


def ratings(step_scores: Sequence[float], threshold: float = THRESHOLD) -> list[Rating | None]:
    """Up to the first error. As an outcome, the solution is right when there is none."""
    error = predicted_error(step_scores, threshold)
    if error is None:
        return [Rating.POSITIVE] * len(step_scores)
    return [*[Rating.POSITIVE] * error, Rating.NEGATIVE]
