"""Step probabilities from a trained model."""

from collections.abc import Sequence
from pathlib import Path

from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.loading import load_trained
from rewardmodel.records import StepProbabilities


class Scorer:
    def __init__(self, folder: Path) -> None:
        self._model = load_trained(Path(folder))

    def score(self, solutions: Sequence[tuple[str, Sequence[str]]]) -> list[list[StepProbabilities] | None]:
        """For each (problem, steps), one prediction a step; None for a solution over the token limit."""
        model = self._model
        tree = PrefixTree(model.tokenizer)
        branches = [tree.add(problem, steps) for problem, steps in solutions]
        fitting = {
            branch for branch in branches if tree.length(branch[-1]) <= model.tokenizer.model_max_length
        }
        predictions = {}
        for features in model.features(model.pack(tree, fitting)):
            predictions.update(model.predict(features))
        return [
            [predictions[node] for node in branch[1:]] if branch in fitting else None for branch in branches
        ]
