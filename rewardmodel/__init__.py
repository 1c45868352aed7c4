"""Process reward models and the data around them, as a plain library.

`__all__` is the public API; every module is internal. Nothing here knows of Django, and torch is imported
only when a name that needs it is first used.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Alternative": "core.records",
    "Outcome": "core.records",
    "Progress": "core.progress",
    "Rating": "core.records",
    "Refusal": "core.errors",
    "ScoredSolution": "scoring.scores",
    "Scorer": "network.scoring",
    "Splitter": "text.steps",
    "TrainingSettings": "training.settings",
    "Trajectory": "core.records",
    "compute_score": "serving.rewards",
    "read_labels": "formats.reading",
    "reward_function": "serving.rewards",
    "token_rewards": "serving.tokens",
    "train": "network.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
