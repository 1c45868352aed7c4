"""Mean pooling, and the choice of layer and L2 penalty on validation labels."""

import json
import re
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForTokenClassification

from rewardmodel.core.records import Trajectory
from rewardmodel.network import defaults
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.loading import load_base
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.training.settings import Pooling, TrainingSettings
from tests.rewardmodel.network.bases import BAD, GOOD, Recorder, save_base, verdicts

SOLUTIONS = [
    ("Six times 7?", ["Six sevens.", "It is 42."]),
    ("Six times 7?", ["Six sevens.", "48, I think."]),
]
TRAINING, VALIDATION = verdicts(range(12)), verdicts(range(20, 60))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    base = save_base(tmp_path_factory.mktemp("base"), num_hidden_layers=8)
    return TrainingSettings(base_model=base, preset="quick", pooling="mean", tune=True, epochs=30)


def record(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("pooling", Pooling)
@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gpt_neox", "bloom"])
def test_each_layers_features_are_those_of_the_base_cut_to_that_depth(tmp_path, architecture, pooling):
    base = save_base(tmp_path, architecture, num_hidden_layers=3)
    model = load_base(base, TrainingSettings(pooling=pooling))
    tree = model.new_tree()
    branches = [tree.add(*solution) for solution in SOLUTIONS]
    assert model.exposes_layers
    [found] = model.layer_features(model.pack(tree, branches), [1, 2, 3])

    for depth in (1, 2, 3):
        plain = AutoModelForTokenClassification.from_pretrained(base, num_hidden_layers=depth).base_model
        for branch in branches:
            tokens = [token for node in branch for token in tree.tokens[node]]
            step = plain(torch.tensor([tokens]))[0][0, -len(tree.tokens[branch[-1]]) :]
            expected = step.mean(0) if pooling is Pooling.MEAN else step[-1]
            torch.testing.assert_close(found[branch[-1]][depth - 1], expected, atol=1e-4, rtol=1e-4)


def test_tuning_keeps_the_layer_that_validates_best_and_saves_that_model(tmp_path, tuned):
    progress = Recorder()
    result = train(TRAINING, tmp_path, tuned.but(heads=1), validation=VALIDATION, progress=progress)
    tried = dict(re.findall(r"Layer (\d+): validation log loss (\S+),", " ".join(progress.lines)))
    assert list(tried) == ["4", "5", "6"]
    assert result.metrics["log_loss"] == pytest.approx(min(map(float, tried.values())), abs=1e-3)
    assert record(tmp_path)["num_hidden_layers"] == result.settings.layers

    by_hand = result.settings.but(tune=False)
    train(TRAINING, tmp_path / "by hand", by_hand)
    ours, theirs = (Scorer(folder).score(SOLUTIONS)[0] for folder in (tmp_path, tmp_path / "by hand"))
    assert ours.step_scores == pytest.approx(theirs.step_scores, abs=1e-4)


def test_the_penalty_is_weak_where_validation_agrees_and_strong_where_it_does_not(tmp_path, tuned):
    contrary = [
        replace(item, ratings=(BAD, BAD, GOOD), steps=(*item.steps, "That is wrong")) for item in VALIDATION
    ]
    agreeing, disagreeing = (
        train(TRAINING, tmp_path, tuned.but(layers=2), validation=part).settings
        for part in (VALIDATION, contrary)
    )
    assert (agreeing.layers, agreeing.l2_penalty) == (2, min(defaults.L2_PENALTIES))
    assert (disagreeing.layers, disagreeing.l2_penalty) == (2, max(defaults.L2_PENALTIES))


def test_a_penalty_that_is_given_is_not_tuned(tmp_path, tuned):
    assert train(TRAINING, tmp_path, tuned.but(l2_penalty=3), validation=VALIDATION).settings.l2_penalty == 3


@pytest.mark.parametrize(
    "validation", [[], VALIDATION[:5], [Trajectory(f"Q{i}", ("a",), (GOOD,)) for i in range(120)]]
)
def test_without_enough_validation_labels_nothing_is_tuned_and_the_log_says_why(tmp_path, tuned, validation):
    progress = Recorder()
    settings = train(TRAINING, tmp_path, tuned, validation=validation, progress=progress).settings
    assert (settings.layers, settings.l2_penalty) == (5, 1)
    assert any("Nothing is tuned: that takes 100 validation labels" in line for line in progress.lines)


def test_the_defaults_are_those_of_the_first_release_and_so_is_the_format(tmp_path, tuned):
    plain = TrainingSettings(base_model=tuned.base_model, preset="quick", epochs=2)
    settings = train(TRAINING, tmp_path / "last", plain, validation=VALIDATION).settings
    train(TRAINING, tmp_path / "mean", plain.but(pooling="mean"))
    assert (settings.pooling, settings.layers, settings.l2_penalty) == ("last", 4, 1)
    assert [record(tmp_path / name)["stepmark"]["format"] for name in ("last", "mean")] == [1, 2]


def test_a_model_that_names_no_pooling_is_read_at_the_last_token(tmp_path, tuned):
    train(TRAINING, tmp_path, tuned.but(pooling="last"))
    expected, config = Scorer(tmp_path).score(SOLUTIONS), record(tmp_path)
    del config["stepmark"]["pooling"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert Scorer(tmp_path).score(SOLUTIONS) == expected


def test_a_warm_start_keeps_the_pooling_and_the_layers(tmp_path, tuned):
    first = train(TRAINING, tmp_path / "first", tuned, validation=VALIDATION)
    more = TrainingSettings(preset="lora", epochs=1, learning_rate=1e-6)
    second = train(TRAINING, tmp_path / "second", more, validation=VALIDATION, warm_start=tmp_path / "first")
    assert (second.settings.pooling, second.settings.layers) == ("mean", first.settings.layers)
    assert second.metrics["log_loss"] == pytest.approx(first.metrics["log_loss"], abs=1e-3)
    assert second.losses[0] == pytest.approx(first.losses[-1], abs=0.05)


def test_tuning_fills_the_cache_for_every_layer_and_for_its_own_pooling_only(tmp_path, tuned):
    workspace = tmp_path / "cache"
    train(TRAINING, tmp_path / "model", tuned, validation=VALIDATION, workspace=workspace)
    seen = [(VALIDATION[0].problem, VALIDATION[0].steps)]
    scorer = Scorer(tmp_path / "model", workspace=workspace)
    assert scorer.score(seen)[0].step_scores == pytest.approx(
        Scorer(tmp_path / "model").score(seen)[0].step_scores, abs=1e-5
    )
    assert scorer._cache.hits == 2

    def hits(layers, pooling):
        model = load_base(tuned.base_model, tuned.but(pooling=pooling), layers=layers)
        cache, tree = FeatureCache(model, workspace), model.new_tree()
        list(cache.features(tree, tree.add(*seen[0])[1:]))
        return cache.hits

    assert [hits(layers, "mean") for layers in (3, 4, 5, 6)] == [0, 2, 2, 2]
    assert hits(4, "last") == 0
