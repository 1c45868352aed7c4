import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from rewardmodel import Refusal, compute_score, reward_function, token_rewards
from tests.rewardmodel.network.bases import save_base

TEXT = "<think>So 4</think>Well, hmm: π ≥ 3 🙂\n\n面积 is right.\n\nSo 4 🙂"


def test_the_device_is_picked_at_the_first_call_and_a_wrong_folder_is_refused_before(
    folder, tmp_path, monkeypatch
):
    picks = []
    monkeypatch.setattr(
        "rewardmodel.network.scoring.default_device", lambda: picks.append(1) or torch.device("cpu")
    )
    reward = reward_function(folder)
    assert not picks
    assert reward(["p"], ["a"]) == reward(["p"], ["a"])
    assert len(picks) == 1
    with pytest.raises(Refusal, match="does not hold a reward model"):
        reward_function(tmp_path)


@pytest.mark.slow
@pytest.mark.one_stack
@pytest.mark.filterwarnings("ignore::FutureWarning")  # TRL uses names that transformers has renamed.
def test_three_steps_of_grpo_learn_from_its_rewards(folder, scorer, tmp_path):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    policy = save_base(tmp_path / "policy", model_class=AutoModelForCausalLM)
    tokenizer = AutoTokenizer.from_pretrained(policy)
    tokenizer.eos_token = tokenizer.pad_token
    sampled = []

    def witness(prompts, completions, **_):
        sampled.append(list(zip(prompts, completions, strict=True)))
        return [0.0] * len(prompts)

    options = GRPOConfig(
        output_dir=tmp_path / "run",
        max_steps=3,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=12,
        learning_rate=1e-2,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to=[],
    )
    trainer = GRPOTrainer(
        policy,
        reward_funcs=[reward_function(folder), witness],
        args=options,
        train_dataset=Dataset.from_dict({"prompt": [f"Problem {number}" for number in range(3)]}),
        processing_class=tokenizer,
    )
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()

    logged = [row["rewards/stepmark_reward/mean"] for row in trainer.state.log_history[:3]]
    expected = [sum(result.score or 0 for result in scorer.score(pairs)) / 4 for pairs in sampled]
    assert logged == pytest.approx(expected, abs=1e-2 if torch.cuda.is_available() else 1e-4)
    assert not torch.equal(before, trainer.model.lm_head.weight)


def test_verl_gets_the_scorers_score_from_any_thread(folder, scorer, monkeypatch):
    texts = [f"Well, hmm\nThat is {word}" for word in ("right", "wrong", "odd") * 4]

    def call(text, **more):
        extra = {"question": "Problem 1", "index": 0}
        return compute_score(
            data_source="gsm8k", solution_str=text, ground_truth="4", extra_info=extra, **more
        )

    with ThreadPoolExecutor(12) as threads:
        rewards = list(threads.map(lambda text: call(text, model=str(folder)), texts))
    results = scorer.score(("Problem 1", text) for text in texts)
    assert rewards == pytest.approx([result.score for result in results], abs=1e-4)

    with pytest.raises(Refusal, match="reward_kwargs"):
        call("a")
    monkeypatch.setenv("STEPMARK_REWARD_MODEL", str(folder))
    assert call(texts[1], reduce="min") == pytest.approx(min(results[1].step_scores), abs=1e-4)
    assert (call(""), call("面" * 500)) == (0.0, 0.0)
    with pytest.raises(Refusal, match="extra_info"):
        compute_score("gsm8k", "a", "4", None)


def tokenizer_of(kind):
    if kind == "byte fallback":
        vocabulary = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁Wel,hm:isrgt.So43"]
        pieces = Tokenizer(models.BPE({t: i for i, t in enumerate(vocabulary)}, [], byte_fallback=True))
        pieces.pre_tokenizer = pre_tokenizers.Metaspace()
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
        pieces.decoder = decoders.Sequence(steps)
    else:
        # With merges, a token can hold the end of a step, the gap, and half of the next character.
        pieces = Tokenizer(models.BPE())
        pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        pieces.decoder = decoders.ByteLevel()
        size = {"bytes": 256, "merged bytes": 290}[kind]
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
        pieces.train_from_iterator([TEXT], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="<|end|>")


@pytest.mark.parametrize("kind", ["bytes", "merged bytes", "byte fallback"])
def test_each_steps_reward_lies_on_the_token_that_completes_it(scorer, kind):
    tokenizer = tokenizer_of(kind)
    ids = [*tokenizer.encode(TEXT), tokenizer.eos_token_id]
    [result] = scorer.score([("Problem 1", tokenizer.decode(ids, skip_special_tokens=True))])
    rewards = token_rewards(result, torch.tensor(ids), tokenizer)

    prefixes = [tokenizer.decode(ids[: count + 1]) for count in range(len(ids))]
    expected = [
        next(i for i, text in enumerate(prefixes) if text.startswith(TEXT[:end])) for end in result.ends
    ]
    assert [index for index, value in enumerate(rewards) if value] == expected
    assert (len(rewards), len(expected), expected[-1]) == (len(ids), 3, len(ids) - 2)
    assert math.prod(filter(None, rewards)) == pytest.approx(result.score)
    with pytest.raises(Refusal, match="completion's tokens alone"):
        token_rewards(result, tokenizer.encode("The prompt. ") + ids, tokenizer)
