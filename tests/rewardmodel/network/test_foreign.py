"""Other people's conventions, on small models made here."""

import json

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoModelForTokenClassification, AutoTokenizer

from rewardmodel.core.errors import IgnoredSetting, Refusal
from rewardmodel.network.scoring import Scorer
from tests.rewardmodel.network.bases import save_base

PROBLEM, STEPS = "What is 6 times 7?", ["Six sevens.", "It is 48."]
POOL = [(PROBLEM, STEPS), (PROBLEM, ["Six sevens.", "It is 42."])]
CHAT = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
OWN_CODE = """
from pathlib import Path
from transformers import LlamaForTokenClassification

Path({witness!r}).touch()

class Rater(LlamaForTokenClassification):
    pass
"""


def classifier(folder, labels):
    return save_base(folder, model_class=AutoModelForTokenClassification, id2label=dict(enumerate(labels)))


def restate(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("labels", "score"),
    [
        (["LABEL_0", "LABEL_1"], lambda logits: logits.softmax(-1)[:, 1]),
        (["Good", "Bad"], lambda logits: logits.softmax(-1)[:, 0]),
        (["positive", "neutral", "negative"], lambda logits: 1 - logits.softmax(-1)[:, 2]),
        (["LABEL_0"], lambda logits: logits[:, 0].sigmoid()),
    ],
)
def test_a_token_classifier_is_read_at_the_last_token_of_its_marker(tmp_path, labels, score):
    classifier(tmp_path, labels)
    network = AutoModelForTokenClassification.from_pretrained(tmp_path)
    tokens = AutoTokenizer.from_pretrained(tmp_path).encode(f"{PROBLEM}Six sevens. ки It is 48. ки ")
    logits = network(torch.tensor([tokens])).logits[0, [34, 49]]
    result = Scorer(tmp_path, step_marker=" ки ").score(POOL)[0]
    assert len(tokens) == 50
    assert result.step_scores == pytest.approx(score(logits).tolist(), abs=1e-5)


def test_a_tagger_of_many_classes_is_refused(tmp_path):
    with pytest.raises(Refusal, match="5 classes"):
        Scorer(classifier(tmp_path, "abcde"), step_marker="\n")


def test_qwens_convention_is_known_and_needs_none_of_its_code(tmp_path):
    save_base(tmp_path, "qwen2")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|im_start|>", "<|im_end|>", "<extra_0>"]})
    tokenizer.chat_template = CHAT
    tokenizer.save_pretrained(tmp_path)
    trunk = AutoModel.from_pretrained(tmp_path)
    trunk.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    head = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    save_file(
        torch.nn.ModuleDict({"model": trunk, "score": head}).state_dict(), tmp_path / "model.safetensors"
    )
    own_code = {"AutoConfig": "absent.Config", "AutoModel": "absent.Qwen2ForProcessRewardModel"}
    restate(
        tmp_path, architectures=["Qwen2ForProcessRewardModel"], auto_map=own_code, vocab_size=len(tokenizer)
    )

    conversation = [
        {
            "role": "system",
            "content": r"Please reason step by step, and put your final answer within \boxed{}.",
        },
        {"role": "user", "content": PROBLEM},
        {"role": "assistant", "content": "<extra_0>".join(STEPS) + "<extra_0>"},
    ]
    tokens = torch.tensor([tokenizer.encode(tokenizer.apply_chat_template(conversation, tokenize=False))])
    marked = tokens == tokenizer.convert_tokens_to_ids("<extra_0>")
    expected = head(trunk(tokens)[0])[marked].softmax(-1)[:, 1]
    scorer = Scorer(tmp_path)
    assert scorer.score(POOL)[0].step_scores == pytest.approx(expected.tolist(), abs=1e-5)
    assert len(scorer.score([(PROBLEM, ["The marker <extra_0> as text"])])[0].step_scores) == 1
    with pytest.warns(IgnoredSetting, match="is ignored"):
        assert Scorer(tmp_path, step_marker="\n").score(POOL) == scorer.score(POOL)


def test_a_models_own_code_runs_only_when_it_is_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, witness = tmp_path / "model", tmp_path / "ran"
    expected = Scorer(classifier(folder, "01"), step_marker="\n").score(POOL)
    (folder / "rater.py").write_text(OWN_CODE.format(witness=str(witness)))
    restate(folder, auto_map={"AutoModel": "rater.Rater"})
    with pytest.raises(Refusal, match="only when the operator allows it"):
        Scorer(folder, step_marker="\n")
    assert not witness.exists()
    assert Scorer(folder, step_marker="\n", trust_remote_code=True).score(POOL) == expected
    assert witness.exists()
