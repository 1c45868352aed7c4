"""A reward model that may score roughly and in part, to find the top of a pool."""

from collections.abc import Callable, Sequence

from rewardmodel.network import prefixes
from rewardmodel.network.devices import memory_advice
from rewardmodel.network.scoring import Scorer
from rewardmodel.text.solutions import Solution, split_solution
from rewardmodel.training.settings import Precision


class Screener(Scorer):
    """Its scores only say which solutions are worth scoring, and are never stored."""

    @property
    def precision(self) -> Precision:
        return self._model.precision

    def works(self) -> bool:
        return prefixes.reads_stepwise(self._model)

    def first_steps(
        self, solutions: Sequence[Solution], reads_on: Callable[[int, Sequence[float]], bool]
    ) -> list[list[float] | None]:
        """Score each solution's steps for as long as `reads_on` says so, given its index and its scores.

        A solution over the token limit gets None.
        """
        tree = self._model.new_tree()
        split = (split_solution(solution, self._splitter) for solution in solutions)
        branches = [tree.add(one.problem, one.steps, one.contexts) for one in split]
        fits = [tree.length(branch[-1]) <= self.max_tokens for branch in branches]
        fitting = [branch if fit else () for branch, fit in zip(branches, fits, strict=True)]
        with memory_advice(self._advice):
            scores = prefixes.step_scores(self._model, self._cache, tree, fitting, reads_on)
        return [its if fit else None for its, fit in zip(scores, fits, strict=True)]
