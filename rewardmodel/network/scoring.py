"""Scores from a trained model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, PreTrainedConfig

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind, StepProbabilities
from rewardmodel.network import foreign, loading
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import default_device, default_precision, memory_advice
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.text.steps import Splitter
from rewardmodel.training.settings import Precision

# Enough for solutions of like length to meet in a batch.
CHUNK = 256

Solution = tuple[str, str | Sequence[str]]
Conversation = Sequence[Mapping[str, Any]]


class Scorer:
    """A reward model, ready to score.

    Args:
        model: A folder, or a name on the Hugging Face Hub.
        step_marker: For someone else's token-classification PRM, the text after each step at which it rates.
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
        name, place = str(model), torch.device(device) if device else default_device()
        if precision and precision not in list(Precision):
            raise Refusal(f"There is no precision {precision!r}. Choose from {', '.join(Precision)}.")
        exact = Precision(precision) if precision else default_precision(place)
        with (
            loading.loading(f"{name} does not hold a reward model"),
            memory_advice("Choose a smaller model."),
        ):
            if Path(name).is_dir() and not (Path(name) / "config.json").is_file():
                raise ValueError("it has no config.json.")
            config = _config(name, trust_remote_code)
            if hasattr(config, "stepmark"):
                self._model = loading.load_trained(name, config, exact, place)
            else:
                self._model = foreign.load_foreign(name, config, step_marker, trust_remote_code, exact, place)
        self._splitter = splitter or Splitter(**self._model.record.get("splitter", {}))
        self._cache = FeatureCache(
            self._model, Path(workspace) if workspace and self._model.ensemble else None
        )

    @property
    def kind(self) -> Kind:
        return self._model.kind

    @property
    def max_tokens(self) -> int:
        return int(self._model.tokenizer.model_max_length)

    def score(self, solutions: Iterable[Solution]) -> list[ScoredSolution]:
        """Score each pair of a problem and its solution, which is raw text or a list of steps."""
        return list(self.stream(solutions))

    def stream(self, solutions: Iterable[Solution]) -> Iterator[ScoredSolution]:
        """Like `score`, but lazy and in constant memory.

        Keep a problem's solutions together, so that the problem is read once.
        """
        rest = iter(solutions)
        while chunk := list(islice(rest, CHUNK)):
            with memory_advice("Score in bf16, or on a larger machine."):
                results = self._score(chunk)
            yield from results

    def _score(self, solutions: list[Solution]) -> list[ScoredSolution]:
        model, tree = self._model, self._model.new_tree()
        split = [self._steps(solution) for solution in solutions]
        branches = [tree.add(problem, steps) for problem, steps, _ in split]
        nodes = {node for b in branches if tree.length(b[-1]) <= self.max_tokens for node in b[1:]}
        predictions: dict[int, StepProbabilities] = {}
        spreads: dict[int, float] = {}
        for features in self._cache.features(tree, nodes):
            predictions |= model.predict(features)
            spreads |= model.spread(features)

        results = []
        reduce = Reduce.LAST if self.kind is Kind.ORM else Reduce.PRODUCT
        for (_, steps, ends), branch in zip(split, branches, strict=True):
            scored = branch[1:] if branch[-1] in predictions else ()
            probabilities = [predictions[node] for node in scored]
            score = reduce([step.score for step in probabilities]) if scored else None
            spread = [spreads[node] for node in scored if spreads]
            results.append(ScoredSolution(steps, ends, tree.length(branch[-1]), score, probabilities, spread))
        return results

    def _steps(self, pair: Solution) -> tuple[str, list[str], list[int]]:
        match pair:
            case str(problem), str(completion):
                steps = self._splitter.split(completion).steps
                return problem, steps, self._splitter.ends(completion, steps)
            case str(problem), [*steps] if all(isinstance(step, str) for step in steps):
                return problem, steps, [end - 1 for end in accumulate(len(step) + 1 for step in steps)]
        raise Refusal(
            f"Give pairs of a problem and its solution, as text or as a list of steps, not {pair!r:.60}."
        )


def _config(name: str, trust_remote_code: bool) -> Any:
    stated = PreTrainedConfig.get_config_dict(name)[0]
    if "stepmark" in stated or foreign.QWEN_ARCHITECTURE in stated.get("architectures", ()):
        trust_remote_code = False
    elif stated.get("auto_map") and not trust_remote_code:
        raise Refusal(f"{name} comes with code of its own, which runs only when the operator allows it.")
    return AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)


def reward_function(
    model: Scorer | str | Path, reduce: str | None = None
) -> Callable[..., list[float | None]]:
    """A reward from 0 to 1 for each completion, as TRL's `GRPOTrainer(reward_funcs=...)` takes it.

    `reduce` is `product`, `min`, `mean` or `last`; by default, the model's own score. An empty completion
    earns 0. One that is longer than the model reads gets None, which TRL leaves out.
    """
    if reduce and reduce not in list(Reduce):
        raise Refusal(f"Step scores cannot be reduced by {reduce!r}. Choose from {', '.join(Reduce)}.")
    scorer = model if isinstance(model, Scorer) else Scorer(model)

    def reward(result: ScoredSolution) -> float | None:
        if not result.steps:
            return 0.0
        return Reduce(reduce)(result.step_scores) if reduce and result.step_scores else result.score

    def stepmark_reward(
        prompts: Sequence[str | Conversation], completions: Sequence[str | Conversation], **_: Any
    ) -> list[float | None]:
        pairs = zip(prompts, completions, strict=True)
        texts = (
            (_said(prompt, "user")[-1], "\n\n".join(_said(reply, "assistant"))) for prompt, reply in pairs
        )
        return [reward(result) for result in scorer.stream(texts)]

    return stepmark_reward


def _said(text: str | Conversation, role: str) -> list[str]:
    if isinstance(text, str):
        return [text]
    return [turn.get("content") or "" for turn in text if turn["role"] == role] or [""]
