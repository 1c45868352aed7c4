"""Scores from a trained model."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Kind, StepProbabilities
from rewardmodel.network import foreign, loading
from rewardmodel.network.devices import (
    default_device,
    default_precision,
    describe_device,
    memory_advice,
    named_device,
)
from rewardmodel.network.features import FeatureCache
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.text.solutions import Solution, split_solution
from rewardmodel.text.steps import Splitter
from rewardmodel.training.settings import Precision

# Enough for solutions of like length to meet in a batch.
CHUNK = 256


class Scorer:
    """A reward model, ready to score.

    Args:
        model: A folder, or a name on the Hugging Face Hub.
        step_marker: For someone else's PRM, the text after each step at which it rates. For a language
            model, `ки` states Math-Shepherd's convention and `+` RLHFlow's.
        trust_remote_code: Whether such a model's own Python code may run.
        splitter: How raw completions are split. By default, as in the model's training.
        precision: `float32` or `bf16`. By default bf16 on a GPU that has it.
        device: A torch device. By default the current GPU, if there is one.
        workspace: The folder that `train` had. A `quick` model keeps its features there, so that its
            successors score the same solutions without running the trunk.
    """

    def __init__(
        self,
        model: str | Path,
        *,
        step_marker: str | None = None,
        trust_remote_code: bool = False,
        splitter: Splitter | None = None,
        precision: str | None = None,
        device: str | None = None,
        workspace: str | Path | None = None,
    ) -> None:
        name, place = str(model), named_device(device) if device else default_device()
        if precision and precision not in list(Precision):
            raise Refusal(f"There is no precision {precision!r}. Choose from {', '.join(Precision)}.")
        exact = Precision(precision) if precision else default_precision(place)
        config = reward_config(name, step_marker, trust_remote_code)
        self._advice = "Use a smaller model, or a machine with more memory."
        if exact is not Precision.BF16:
            self._advice = "Set `precision` to bf16, which on the site is STEPMARK_SCORING_PRECISION."
        with loading.loading(f"{name} does not hold a reward model"), memory_advice(self._advice):
            if hasattr(config, "stepmark"):
                self._model = loading.load_trained(name, config, exact, place)
            else:
                self._model = foreign.load_foreign(name, config, step_marker, trust_remote_code, exact, place)
        stored = self._model.record.get("splitter")
        self._splitter = splitter or (Splitter.from_record(stored) if stored else Splitter())
        self._cache = FeatureCache(
            self._model, Path(workspace) if workspace and self._model.ensemble else None
        )

    @property
    def kind(self) -> Kind:
        return self._model.kind

    @property
    def max_tokens(self) -> int:
        return int(self._model.tokenizer.model_max_length)

    @property
    def device(self) -> str:
        """Which device the model is on and, for a CPU, why."""
        return describe_device(self._model.device)

    def score(self, solutions: Iterable[Solution]) -> list[ScoredSolution]:
        """Score each pair of a problem and its solution, which is raw text, a list of steps or messages.

        A conversation may also come alone: as a list of messages, or as `{"messages": ..., "tools": ...}`.
        """
        return list(self.stream(solutions))

    def stream(self, solutions: Iterable[Solution]) -> Iterator[ScoredSolution]:
        """Like `score`, but lazy and in constant memory.

        Keep a problem's solutions together, so that the problem is read once.
        """
        for chunk in batched(solutions, CHUNK):
            with memory_advice(self._advice):
                results = self._score(chunk)
            yield from results

    def _score(self, solutions: list[Solution]) -> list[ScoredSolution]:
        model, tree = self._model, self._model.new_tree()
        split = [split_solution(solution, self._splitter) for solution in solutions]
        branches = [tree.add(one.problem, one.steps, one.contexts) for one in split]
        nodes = {node for b in branches if tree.length(b[-1]) <= self.max_tokens for node in b[1:]}
        predictions: dict[int, StepProbabilities] = {}
        spreads: dict[int, float] = {}
        for features in self._cache.features(tree, nodes):
            predictions |= model.predict(features)
            spreads |= model.spread(features)

        results = []
        reduce = Reduce.LAST if self.kind is Kind.ORM else Reduce.PRODUCT
        for (_, steps, ends, _), branch in zip(split, branches, strict=True):
            scored = branch[1:] if branch[-1] in predictions else ()
            probabilities = [predictions[node] for node in scored]
            score = reduce([step.score for step in probabilities]) if scored else None
            spread = [spreads[node] for node in scored if spreads]
            results.append(ScoredSolution(steps, ends, tree.length(branch[-1]), score, probabilities, spread))
        return results


def reward_config(name: str, step_marker: str | None = None, trust_remote_code: bool = False) -> Any:
    """Read a model's configuration, and refuse one that is no reward model's. It touches no device."""
    with loading.loading(f"{name} does not hold a reward model"):
        if Path(name).is_dir() and not (Path(name) / "config.json").is_file():
            raise ValueError("it has no config.json.")
        stated = PreTrainedConfig.get_config_dict(name)[0]
        if "stepmark" in stated or foreign.QWEN_ARCHITECTURE in stated.get("architectures", ()):
            trust_remote_code = False
        elif stated.get("auto_map") and not trust_remote_code:
            raise Refusal(f"{name} comes with code of its own, which runs only when the operator allows it.")
        config = AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)
    if not hasattr(config, "stepmark"):
        foreign.require_convention(name, config, step_marker)
    return config
