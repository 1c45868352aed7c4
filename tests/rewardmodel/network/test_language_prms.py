"""Math-Shepherd's and RLHFlow's conventions, on small models, against the whole text read in one piece."""

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from rewardmodel import Refusal, Scorer
from rewardmodel.core.errors import IgnoredSetting
from tests.rewardmodel.network.bases import save_base

PROBLEM, STEPS = "What is 6 times 7?", ["Six sevens.", "It is 6 + 7.", "So 13."]
POOL = [(PROBLEM, STEPS), (PROBLEM, [STEPS[0], "It is 42."])]
SHEPHERD = f"{PROBLEM} Step 1: Six sevens. ки\nStep 2: It is 6 + 7. ки\nStep 3: So 13. ки"
LLAMA_CHAT = (
    "<|begin|>{% for m in messages %}<|header|>{{ m.role }}<|/header|>\n\n{{ m.content | trim }}<|eot|>"
    "{% endfor %}"
)


def shepherd(folder, tied=False):
    """Like Mistral's, its tokenizer puts a space before every text, and makes ` ки` one token."""
    save_base(folder, model_class=AutoModelForCausalLM, tie_word_embeddings=tied)
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(prepend_scheme="first"), pre_tokenizers.Split("\n", "isolated")]
    )
    pieces.train_from_iterator([SHEPHERD, "a - 42"], trainers.BpeTrainer(vocab_size=200, show_progress=False))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces)
    tokenizer.save_pretrained(folder)
    return tokenizer


@pytest.mark.parametrize("tied", [False, True])
def test_math_shepherd_is_read_at_each_step_tag(tmp_path, tied):
    tokenizer = shepherd(tmp_path, tied)
    tokens = torch.tensor(tokenizer.encode(SHEPHERD))
    logits = AutoModelForCausalLM.from_pretrained(tmp_path)(tokens[None]).logits[0]
    expected = logits[tokens == tokenizer.encode("ки")[-1]][:, tokenizer.encode("+ -")].softmax(-1)[:, 0]

    scorer = Scorer(tmp_path, step_marker="ки")
    numbered = [f"Step {number}: {step}" for number, step in enumerate(STEPS, 1)]
    plain, _, already = scorer.score([*POOL, (PROBLEM, numbered)])
    assert plain.step_scores == pytest.approx(expected.tolist(), abs=1e-5)
    assert already.step_scores == pytest.approx(plain.step_scores, abs=1e-5)
    assert len(scorer.score([(PROBLEM, ["The tag ки as text"])])[0].step_scores) == 1


def test_rlhflow_is_read_before_each_reply(tmp_path):
    save_base(tmp_path, model_class=AutoModelForCausalLM, pad_token_id=None)
    with pytest.raises(Refusal, match="needs a chat template"):
        Scorer(tmp_path, step_marker="+")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(["<|begin|>", "<|header|>", "<|/header|>", "<|eot|>"], special_tokens=True)
    tokenizer.chat_template = LLAMA_CHAT
    tokenizer.save_pretrained(tmp_path)
    network = AutoModelForCausalLM.from_pretrained(tmp_path)
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    network.save_pretrained(tmp_path)

    chat, expected = [], []
    for text in (f"{PROBLEM} {STEPS[0]}", *STEPS[1:]):
        chat += [{"role": "user", "content": text}, {"role": "assistant", "content": "+"}]
        tokens = torch.tensor([tokenizer.encode(tokenizer.apply_chat_template(chat, tokenize=False))])
        expected.append(network(tokens).logits[0, -3, tokenizer.encode("+-")].softmax(-1)[0].item())
    assert Scorer(tmp_path, step_marker="+").score(POOL)[0].step_scores == pytest.approx(expected, abs=1e-5)


def test_a_published_name_shows_the_convention_and_another_marker_is_ignored(tmp_path):
    shepherd(folder := tmp_path / "math-shepherd-mistral-7b-prm")
    expected = Scorer(folder, step_marker="ки").score(POOL)
    assert Scorer(folder).score(POOL) == expected
    with pytest.warns(IgnoredSetting, match="rates steps at ки only"):
        assert Scorer(folder, step_marker="\n").score(POOL) == expected
    with pytest.raises(Refusal, match="ки for Math-Shepherd's"):
        Scorer(folder.rename(tmp_path / "model"))
