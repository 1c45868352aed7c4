"""Labels from a larger PRM, as in the paper's small-scale studies."""

from collections.abc import Sequence

from rewardmodel.labelers import Ratings, up_to
from rewardmodel.scoring.scores import predicted_error

# A step is wrong when P(negative) is over 0.2.
THRESHOLD = 0.8


def ratings(step_scores: Sequence[float]) -> Ratings:
    """Up to the first error. As an outcome, the solution is right when there is none."""
    return up_to(predicted_error(step_scores, THRESHOLD), len(step_scores))
