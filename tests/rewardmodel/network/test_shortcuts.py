"""Reading a step at a time, and oneDNN's products, give what plain torch gives."""

import copy

import pytest
import torch
from torch import nn

from rewardmodel.network import linear, prefixes
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.loading import load_base
from rewardmodel.training.settings import TrainingSettings
from tests.rewardmodel.network.bases import save_base

SOLUTIONS = [
    ("What is 6 times 7?", ["Six sevens.", "It is 42.", "Done."], ()),
    ("What is 6 times 7?", ["Six sevens.", "It is 48, I think."], ()),
    ("Book a seat.", ["search()", "Booked."], ("", "Tool: seat 4 is free\n")),
]


@pytest.mark.parametrize(
    ("architecture", "options", "settings"),
    [
        ("llama", {"num_key_value_heads": 2}, {"pooling": "mean"}),
        ("llama", {"tie_word_embeddings": True}, {"precision": "bf16"}),
        ("gpt2", {}, {}),
        ("gpt_neox", {}, {}),
    ],
)
def test_steps_get_their_usual_scores_as_far_as_they_are_read(tmp_path, architecture, options, settings):
    model = load_base(save_base(tmp_path, architecture, **options), TrainingSettings(**settings))
    tree = model.new_tree()
    branches = [tree.add(*solution) for solution in SOLUTIONS]
    usual = {}
    for features in model.features(model.pack(tree, branches)):
        usual |= model.predict(features)
    expected = [[usual[node].score for node in branch[1:]] for branch in branches]
    assert prefixes.reads_stepwise(model)

    tokens, cache = [], FeatureCache(model, tmp_path / "cache")
    model.network.get_input_embeddings().register_forward_hook(
        lambda _, given, __: tokens.append(given[0].numel())
    )
    close = {"abs": 0.02 if "precision" in settings else 1e-5}
    first = prefixes.step_scores(model, cache, tree, branches, lambda index, so_far: index or not so_far)
    assert first == [pytest.approx(scores, **close) for scores in (expected[0][:1], *expected[1:])]
    unread = sum(len(tree.tokens[node]) for node in branches[0][2:])
    assert sum(tokens) == sum(map(len, tree.tokens)) - unread

    # The first steps now come from the cache, and the rest still see them.
    whole = prefixes.step_scores(model, cache, tree, branches, lambda *_: True)
    assert whole == [pytest.approx(scores, **close) for scores in expected]


@pytest.mark.parametrize(("architecture", "options"), [("bloom", {}), ("mistral", {"sliding_window": 48})])
def test_a_base_with_other_attention_is_not_read_stepwise(tmp_path, architecture, options):
    assert not prefixes.reads_stepwise(
        load_base(save_base(tmp_path, architecture, **options), TrainingSettings())
    )


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a torch with oneDNN")
def test_onednn_gives_the_same_outputs_and_gradients():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(300, 400), nn.Tanh(), nn.Linear(400, 350, bias=False), nn.Linear(350, 2))
    plain[2].requires_grad_(False)
    ours = copy.deepcopy(plain)
    linear.use_onednn(ours)
    assert [type(ours[index]) is nn.Linear for index in (0, 2, 3)] == [False, False, True]
    results = []
    for network in (plain, ours):
        inputs = torch.linspace(-1, 1, 4200).view(2, 7, 300).requires_grad_()
        (outputs := network(inputs)).square().sum().backward()
        results.append([outputs, inputs.grad, network[0].weight.grad, network[0].bias.grad])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)
