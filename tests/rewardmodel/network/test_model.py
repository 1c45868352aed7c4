import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForTokenClassification

from rewardmodel.core.errors import Refusal
from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.loading import load_base
from rewardmodel.training.settings import TrainingSettings
from tests.rewardmodel.network.bases import save_base

DEFAULTS = TrainingSettings()
SOLUTIONS = [
    ("What is 6 times 7?", ["Six sevens.", "It is 42."]),
    ("What is 6 times 7?", ["Six sevens.", "It is 48, I think."]),
    ("What is 6 times 7?", ["No idea."]),
    ("And 2 + 2?", ["4"]),
]


@pytest.mark.parametrize(
    ("architecture", "options", "shares"),
    [
        ("llama", {}, True),
        ("gpt2", {}, True),
        ("gpt_neox", {}, True),
        ("mistral", {"sliding_window": 48}, False),
        ("bloom", {}, False),
    ],
)
def test_packs_give_the_logits_and_gradients_of_plain_transformers(tmp_path, architecture, options, shares):
    model = load_base(save_base(tmp_path, architecture, **options), DEFAULTS)
    tree = PrefixTree(model.tokenizer)
    branches = [tree.add(*solution) for solution in SOLUTIONS]
    packs = model.pack(tree, branches)
    nodes, ends = model.ends(packs)
    packed = model.head(ends)[[nodes.index(branch[-1]) for branch in branches]]
    rows = [[token for node in branch for token in tree.tokens[node]] for branch in branches]
    network = AutoModelForTokenClassification.from_config(model.network.config).to(model.device).eval()
    network.load_state_dict(model.network.state_dict())
    plain = torch.stack([network(model.padded([row])).logits[0, -1] for row in rows])

    assert any(item.forks for item in packs) == shares
    assert bool(model._last_block) == (architecture != "bloom")
    torch.testing.assert_close(packed, plain, atol=1e-5, rtol=1e-4)
    pairs = ((packed, model.network), (plain, network))
    gradients = [torch.autograd.grad(logits.square().sum(), list(of.parameters())) for logits, of in pairs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_base_that_sees_later_steps_is_refused(tmp_path):
    with pytest.raises(Refusal, match="causal language model"):
        load_base(save_base(tmp_path, "bert"), DEFAULTS)


def test_a_missing_base_is_refused_with_advice(tmp_path):
    with pytest.raises(Refusal, match="Check its name"):
        load_base(str(tmp_path / "absent"), DEFAULTS)


def test_pickled_weights_are_not_read(tmp_path):
    base = save_base(tmp_path)
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(Refusal, match="safetensors"):
        load_base(base, DEFAULTS)


@pytest.mark.parametrize(
    ("file", "stated", "cause"),
    [
        ("adapter_config.json", {"base_model_name_or_path": "elsewhere"}, "an adapter"),
        ("config.json", {"transformers_weights": "adapter_model.bin"}, "its own weights file"),
        ("model.safetensors.index.json", {"weight_map": {"w": "shard.bin"}}, "shard.bin"),
        ("model.safetensors.index.json", {"weight_map": {"w": "../other.safetensors"}}, "beside it"),
    ],
)
def test_a_model_cannot_point_at_a_pickle_or_another_folder(tmp_path, file, stated, cause):
    base, path = save_base(tmp_path), tmp_path / file
    path.write_text(json.dumps(json.loads(path.read_text() if path.exists() else "{}") | stated))
    with pytest.raises(Refusal, match=cause):
        load_base(base, DEFAULTS)


def test_absent_weights_are_not_made_up(tmp_path):
    base = save_base(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file(
        {key: value.clone() for key, value in weights.items() if key != "norm.weight"},
        tmp_path / "model.safetensors",
    )
    with pytest.raises(Refusal, match=r"no fitting weights for model\.norm"):
        load_base(base, DEFAULTS)


def test_a_base_without_a_tokenizer_is_refused(tmp_path):
    base = save_base(tmp_path, "gpt2")
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(Refusal, match="tokenizer"):
        load_base(base, DEFAULTS)


def test_the_token_limit_stays_within_what_the_base_can_read(tmp_path):
    base = save_base(tmp_path)
    assert load_base(base, DEFAULTS).tokenizer.model_max_length == 1024
    with pytest.raises(Refusal, match="at most 1,024 tokens"):
        load_base(base, TrainingSettings(max_tokens=1025))
