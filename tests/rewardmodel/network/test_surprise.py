import json
import re

import pytest
import torch
from transformers import AutoModelForCausalLM

from rewardmodel import Refusal, Scorer, TrainingSettings, train
from rewardmodel.network.loading import load_base
from tests.rewardmodel.network.bases import save_base, verdicts

SOLUTION = ("Solve $3x = 12$.", ["Divide both sides by 3.", "So $x = 4$."])


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    options = {"model_class": AutoModelForCausalLM, "num_hidden_layers": 4, "tie_word_embeddings": True}
    base = save_base(tmp_path_factory.mktemp("base"), **options)
    return TrainingSettings(base_model=base, pooling="mean", surprise=True, epochs=10)


def test_surprisal_is_the_language_models_own_loss_on_the_numbers_also_where_prefixes_are_shared(settings):
    model = load_base(settings.base_model, settings, layers=2)
    tree = model.new_tree()
    branches = [tree.add("Sum?", ["No number.", last]) for last in ("It is 42.", "It is 48.")]
    [found] = model.features(model.pack(tree, branches))
    assert found[branches[0][1]][-6:].tolist() == [0] * 6
    language_model = AutoModelForCausalLM.from_pretrained(settings.base_model)
    for branch in branches:
        tokens = torch.tensor([[token for node in branch for token in tree.tokens[node]]])
        digits = torch.full_like(tokens, -100)
        digits[0, -4:-2] = tokens[0, -4:-2]
        mean = language_model(tokens, labels=digits).loss.item()
        assert found[branch[-1]][-5].exp().item() - 0.01 == pytest.approx(mean, abs=1e-3)


@pytest.mark.parametrize(("pooling", "layers"), [("mean", None), ("last", 4)])
def test_the_saved_model_keeps_every_layer_and_its_card_gives_its_scores(
    tmp_path, settings, monkeypatch, pooling, layers
):
    examples = [*verdicts(range(8))]
    examples += [
        type(examples[0])(f"Q{i}", (f"It is {i}{i}.",), (examples[0].ratings[i % 2],)) for i in range(8)
    ]
    train(examples, tmp_path, settings.but(pooling=pooling, layers=layers), workspace=tmp_path / "cache")
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["num_hidden_layers"], config["stepmark"]["surprise_layer"]) == (4, layers or 2)

    monkeypatch.chdir(tmp_path)
    card = {}
    exec(re.search(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.S)[1], card)
    assert card["heads"]["weight"][..., -6:].abs().min() > 0
    for workspace in (None, tmp_path / "cache", tmp_path / "cache"):
        [scored] = Scorer(tmp_path, workspace=workspace).score([SOLUTION])
        assert scored.step_scores == pytest.approx(card["step_scores"].tolist(), abs=1e-4)
    with pytest.raises(Refusal, match="warm start"):
        train(examples, tmp_path / "next", TrainingSettings(), warm_start=tmp_path)


def test_it_is_refused_where_it_cannot_work(tmp_path, settings):
    with pytest.raises(Refusal, match="preset quick"):
        settings.but(preset="lora")
    with pytest.raises(Refusal, match="tied embeddings"):
        train(verdicts(range(2)), tmp_path / "model", settings.but(base_model=save_base(tmp_path)))
