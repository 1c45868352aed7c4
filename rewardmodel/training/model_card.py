"""The model card that is saved with each model."""

from collections.abc import Mapping
from pathlib import Path

from rewardmodel.core.records import Kind
from rewardmodel.training.settings import TINY, Pooling, TrainingSettings

_ABOUT = {
    Kind.PRM: "A process reward model. After each step of a solution it gives the probabilities of negative, "
    "neutral and positive. A step's score is 1 - P(negative), and a solution's is their product.",
    Kind.ORM: "An outcome reward model. At the end of a solution it gives the probability that the final "
    "answer is right.",
}
_SCORE = {Kind.PRM: "step_scores.prod()", Kind.ORM: "step_scores[-1]"}
_POOLING = {
    Pooling.LAST: ("the logits at its last token", "logits[end - 1] for start, end in spans"),
    Pooling.MEAN: ("the mean of its tokens' logits", "logits[start:end].mean(0) for start, end in spans"),
}
_PLAIN = """with torch.no_grad():
    logits = model(torch.tensor([tokens])).logits[0]
step_logits = torch.stack([{}])"""
_POOLED_STATES = {Pooling.LAST: "states[end - 1]", Pooling.MEAN: "states[start:end].mean(0)"}
_WITH_SURPRISE = """import re
from safetensors.torch import load_file

torch.set_grad_enabled(False)
layer, trunk = model.config.stepmark["surprise_layer"], model.base_model
layers = trunk(torch.tensor([tokens]), output_hidden_states=True).hidden_states
norm = [module for module in trunk.modules() if "Norm" in type(module).__name__][-1]
states = layers[-1][0] if layer == len(layers) - 1 else norm(layers[layer][0])
log_p = (layers[-1][0] @ model.get_input_embeddings().weight.T).log_softmax(-1)
pieces, rows = tokenizer.convert_ids_to_tokens(tokens), []
for start, end in spans:
    numbers = [i for i in range(start + 1, end) if re.fullmatch("[Ġ▁ ]?[0-9]+", pieces[i])]
    more = torch.zeros(6)
    if numbers:
        s = torch.stack([-log_p[i - 1, tokens[i]] for i in numbers])
        h = torch.stack([-(log_p[i - 1].exp() * log_p[i - 1]).sum() for i in numbers])
        more = torch.stack([s.max(), s.mean(), s.sum(), s[-1], (s - h).max().relu(), h.max()]).add(0.01).log()
    rows.append(torch.cat([{}, more]))
heads = load_file(folder + "/heads.safetensors")
step_logits = torch.stack(rows) @ heads["weight"].mean(0).T + heads["bias"].mean(0)
torch.set_grad_enabled(True)"""

_CARD = r"""---
library_name: transformers
pipeline_tag: token-classification
tags: [reward-model, {kind}, stepmark]
---

# {KIND} on {base}

{about}

## Use

A step is followed by a newline, and is rated by {pooling}.
With plain transformers, where `folder` is this folder:

```python
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

folder = "."
problem, steps = "Solve $3x = 12$.", ["Divide both sides by 3.", "So $x = 4$."]

model = AutoModelForTokenClassification.from_pretrained(folder)
tokenizer = AutoTokenizer.from_pretrained(folder)
newline = tokenizer.encode("\n", add_special_tokens=False)
tokens, spans = tokenizer.encode(problem, split_special_tokens=True) + newline, []
for step in steps:
    start = len(tokens)
    tokens += tokenizer.encode(step, add_special_tokens=False, split_special_tokens=True) + newline
    spans.append((start, len(tokens)))
{step_logits}
step_scores = 1 - step_logits.softmax(-1)[:, 0]
score = {score}
print(step_scores.tolist(), score.item())
```

With Stepmark, which also splits raw text and reads many solutions at once:
`rewardmodel.Scorer(folder).score([(problem, steps)])`.

## Training

Trained with Stepmark on {train_labels:,} labels of {train_solutions:,} solutions.{stages}

| Setting | Value |
|---|---|
{settings}

## Validation

{validation}

## Limits

- A step can look sound and not be the model's real reasoning. This model judges what is written, so a high
  score is no evidence that the text is a faithful account of how the answer was reached.
- It has learnt from one project's problems, generators and labelers. Expect less on others, and choose any
  threshold on your own validation data.
- A policy that is trained against it will find its blind spots.
- A product of step scores favours short solutions.
- It reads at most {max_tokens:,} tokens. The score of a solution's beginning is no score of the whole.
- The base model's licence, and that of the training data, apply to it.
"""

_VALIDATION = """On {validation_labels:,} labels of other problems. The baseline knows only a step's position.

| | Model | Baseline |
|---|---|---|
| Log loss | {log_loss} | {baseline_log_loss} |
| AUC | {auc} | {baseline_auc} |"""


def model_card(
    settings: TrainingSettings, metrics: Mapping[str, float | int | None], *, texts: int, warm: bool
) -> str:
    base = public_name(settings.base_model or TINY)
    rows = settings.but(base_model=base).model_dump(mode="json", exclude={"report_to"}).items()
    shown = {
        name: "n/a" if value is None else f"{value:.3f}" if isinstance(value, float) else value
        for name, value in metrics.items()
    }
    stages = " It started from an earlier model." if warm else ""
    if texts:
        stages += f" First it was trained as a language model on {texts:,} mathematical texts."
    pooling, step_logits = _POOLING[settings.pooling or Pooling.LAST]
    step_logits = _PLAIN.format(step_logits)
    if settings.surprise:
        pooling = (
            "a middle layer and the base's surprisal at its numbers. The network's own logits are no scores"
        )
        step_logits = _WITH_SURPRISE.format(_POOLED_STATES[settings.pooling or Pooling.LAST])
    return _CARD.format(
        kind=settings.kind,
        KIND=settings.kind.upper(),
        base=base,
        about=_ABOUT[settings.kind],
        score=_SCORE[settings.kind],
        pooling=pooling,
        step_logits=step_logits,
        stages=stages,
        settings="\n".join(f"| `{name}` | {value} |" for name, value in rows),
        validation=_VALIDATION.format(**shown) if metrics["validation_labels"] else "It was not measured.",
        max_tokens=settings.max_tokens,
        **metrics,
    )


def public_name(base: str) -> str:
    """The base's name without its folder, since a model is shared and a local path should not be."""
    return Path(base).name if Path(base).is_absolute() else base
