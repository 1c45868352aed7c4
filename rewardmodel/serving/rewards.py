"""A model's scores as rewards, in the shapes that TRL and verl take."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.scoring.scorers import SolutionScorer
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.serving import remote
from rewardmodel.serving.batching import Batcher
from rewardmodel.text.conversations import Conversation, Role
from rewardmodel.text.solutions import Messages, Pair

# Where verl's data sets keep the problem in `extra_info`.
PROBLEM_KEYS = ("problem", "question", "prompt", "raw_prompt")
_loading = threading.Lock()


def reward_function(
    model: SolutionScorer | str | Path, reduce: str | None = None
) -> Callable[..., list[float | None]]:
    """A reward from 0 to 1 for each completion, as TRL's `GRPOTrainer(reward_funcs=...)` takes it.

    `model` is a `Scorer`, a folder, a name on the Hub, or the URL of `serve-model`. It is loaded at the first
    call, when the trainer has given each process its GPU.

    `reduce` is `product`, `min`, `mean` or `last`; by default, the model's own score. An empty completion
    earns 0. One that is longer than the model reads gets None.

    With tools, or with a user's turns in the completion, each of the completion's assistant turns is a step.
    The other turns, and all of the prompt's, are read and not scored. A column `tools` is read too.
    """
    reduction = checked_reduction(reduce)
    if isinstance(model, str | Path) and not remote.is_url(str(model)):
        from rewardmodel.network.scoring import reward_config  # a server's clients need no torch

        # A wrong name should fail now, and not after the first generation.
        reward_config(str(model))
    scorer = cache(partial(_load, model))

    def stepmark_reward(
        prompts: Sequence[str | Messages],
        completions: Sequence[str | Messages],
        tools: Any = None,
        **_: Any,
    ) -> list[float | None]:
        is_a_column = isinstance(tools, list) and len(tools) == len(prompts)
        rows = zip(prompts, completions, tools if is_a_column else [None] * len(prompts), strict=True)
        episodes = [_episode(*row) for row in rows]
        rewards = []
        for (_pair, earlier), result in zip(episodes, scorer().stream(e[0] for e in episodes), strict=True):
            if earlier:
                own = result.probabilities[earlier:]
                usual = Reduce.LAST if scorer().kind is Kind.ORM else Reduce.PRODUCT
                score = usual([step.score for step in own]) if own else None
                result = replace(result, steps=result.steps[earlier:], probabilities=own, score=score)
            rewards.append(reward(result, reduction))
        return rewards

    return stepmark_reward


def compute_score(
    data_source: str | None,
    solution_str: str,
    ground_truth: Any = None,
    extra_info: Mapping[str, Any] | None = None,
    *,
    model: SolutionScorer | str | Path | None = None,
    reduce: str | None = None,
    **_: Any,
) -> float:
    """A reward from 0 to 1, as verl's `custom_reward_function` takes it. The ground truth is not used.

    verl does not pass the prompt, so `extra_info` must hold it, as `problem`, `question` or `prompt`. `model`
    and `reduce` come from verl's `reward_kwargs`, and are those of `reward_function`. The default model is
    that in STEPMARK_REWARD_MODEL. verl needs a number, so a solution over the token limit earns 0.
    """
    reduction = checked_reduction(reduce)
    stated = ((extra_info or {}).get(key) for key in PROBLEM_KEYS)
    if (prompt := next((value for value in stated if value is not None), None)) is None:
        raise Refusal("verl does not pass the prompt. Put it in each row's `extra_info`, as `question`.")
    if not (model := model or os.environ.get("STEPMARK_REWARD_MODEL")):
        raise Refusal(
            "Name the reward model as `model` in verl's `reward_kwargs`, or in STEPMARK_REWARD_MODEL."
        )
    with _loading:
        batcher = _shared(model, os.getpid())  # type: ignore[arg-type]
    [result] = batcher.submit([(_said(prompt, Role.USER)[-1], solution_str)]).result()
    return reward(result, reduction) or 0.0


def checked_reduction(reduce: str | None) -> Reduce | None:
    if reduce and reduce not in list(Reduce):
        raise Refusal(f"Step scores cannot be reduced by {reduce!r}. Choose from {', '.join(Reduce)}.")
    return Reduce(reduce) if reduce else None


def reward(result: ScoredSolution, reduction: Reduce | None) -> float | None:
    """0 for an empty solution, and None for one over the token limit."""
    if not result.steps:
        return 0.0
    return reduction(result.step_scores) if reduction and result.step_scores else result.score


@cache
def _shared(model: SolutionScorer | str | Path, process: int) -> Batcher:
    """verl calls from many threads. A forked process needs its own batcher, since it inherits no thread."""
    return Batcher(_load(model))


def _load(model: SolutionScorer | str | Path) -> SolutionScorer:
    if not isinstance(model, str | Path):
        return model
    if remote.is_url(str(model)):
        return remote.connect(str(model))
    from rewardmodel.network.scoring import Scorer

    return Scorer(model)


def _episode(prompt: str | Messages, completion: str | Messages, tools: Any) -> tuple[Pair, int]:
    """What to score, and how many of its steps are the prompt's, which earn nothing."""
    asked, replied = _messages(prompt, Role.USER), _messages(completion, Role.ASSISTANT)
    whole = Conversation([*asked, *replied], tools)
    has_tools = any(turn.calls or turn.role in (Role.TOOL, Role.TOOLS) for turn in whole.turns)
    own = [turn for turn in whole.turns if (turn.message or 0) >= len(asked)]
    is_empty = not any(turn.content for turn in own if turn.step is not None)
    if not is_empty and (has_tools or any(turn.role is Role.USER for turn in own)):
        return ("", whole), len(whole.steps) - sum(turn.step is not None for turn in own)
    return (_said(prompt, Role.USER)[-1], "\n\n".join(_said(completion, Role.ASSISTANT))), 0


def _messages(given: str | Messages, role: Role) -> Messages:
    return [{"role": role, "content": given}] if isinstance(given, str) else given


def _said(given: str | Messages, role: Role) -> list[str]:
    said = (message for message in _messages(given, role) if message.get("role") == role)
    return [
        text if isinstance(text := message.get("content"), str) else Conversation([message]).turns[-1].text
        for message in said
    ] or [""]
