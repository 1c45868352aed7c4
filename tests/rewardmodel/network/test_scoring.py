import itertools
import re
import shutil
import subprocess
import sys

import pytest
from transformers import AutoTokenizer

from rewardmodel import reward_function
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Trajectory
from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.scoring import CHUNK, Scorer
from rewardmodel.network.tiny import PAD
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings
from tests.needs import ROOT
from tests.rewardmodel.network.bases import GOOD, save_base, verdicts
from tests.world import sums, write_rows

ODD_STEPS = (
    "a trailing space ",
    "Ответ: 4",
    f"the token {PAD} as text",
    "",
    "two\n\nlines\n",
    "🙂\x00",
    "\ud83d",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    labels = [*verdicts(range(6)), Trajectory("", ODD_STEPS, (GOOD,) * len(ODD_STEPS))]
    result = train(labels, folder, TrainingSettings(base_model="tiny", epochs=5))
    assert result.metrics["train_labels"] == 18 + len(ODD_STEPS)
    return folder


def test_any_text_gets_one_score_a_step(folder):
    steps = Scorer(folder).score([("Сколько?", ODD_STEPS)])[0].probabilities
    assert [sum(step) for step in steps] == pytest.approx([1] * len(ODD_STEPS))


def test_unseen_text_and_special_tokens_are_read_as_written(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tree = PrefixTree(tokenizer)
    [node] = tree.add(f"面积 ≥ 12345 {PAD}", [])
    assert tokenizer.decode(tree.tokens[node]) == f"面积 ≥ 12345 {PAD}\n"
    assert tokenizer.pad_token_id not in tree.tokens[node]


def test_scores_do_not_depend_on_company(folder):
    scorer = Scorer(folder)
    solutions = [
        ("Problem 1", ["Well, hmm", "That is right"]),
        ("Problem 2", ["A much longer step. " * 10] * 4),
        ("Problem 1", ["Well, hmm", "That is wrong", "So it goes on. " * 8]),
        ("Problem 1", ["Well, hmm"]),
        ("Problem 1", ["Well, hmm", "That is right"]),
    ]
    together = [result.step_scores for result in scorer.score(solutions)]
    for solution, steps in zip(solutions, together, strict=True):
        assert steps == pytest.approx(scorer.score([solution])[0].step_scores, abs=1e-4)
    assert together[0][1] != pytest.approx(together[2][1], abs=1e-3)


def test_nothing_to_score(folder):
    scorer = Scorer(folder)
    assert scorer.score([]) == []
    results = scorer.score([("Problem 1", []), ("Problem 1", " "), ("面" * 1000, ["Too long."])])
    assert [(result.score, result.step_scores) for result in results] == [(None, [])] * 3
    with pytest.raises(Refusal, match="pairs of a problem and its solution"):
        scorer.score(("Problem 1", ["a"]))


def test_raw_text_is_split_and_each_steps_end_is_found_in_it(folder):
    text = "<think>That is right</think>\r\nWell, hmm  \r\n\r\nThat is right\r\n"
    raw, listed = Scorer(folder).score([("Problem 1", text), ("Problem 1", ["Well, hmm", "That is right"])])
    assert (raw.steps, raw.step_scores) == (listed.steps, listed.step_scores)
    assert ([text[:end][-5:] for end in raw.ends], raw.ends[1], listed.ends) == (
        [", hmm", "right"],
        58,
        [9, 23],
    )
    assert raw.score == pytest.approx(raw.step_scores[0] * raw.step_scores[1])


def test_a_stream_reads_only_a_chunk_ahead(folder):
    numbers = itertools.count()
    next(Scorer(folder).stream((f"Problem {number}", ["a"]) for number in numbers))
    assert next(numbers) == CHUNK


def test_the_reward_function_takes_what_grpo_passes(folder):
    scorer, text = Scorer(folder), "Well, hmm\nThat is wrong"
    [result] = scorer.score([("Problem 1", text)])
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Problem 1"}]
    rewards = reward_function(scorer)(
        prompts=["Problem 1", prompt, "Problem 1", "Problem 1"],
        completions=[text, [{"role": "assistant", "content": text}], "", "面" * 1000],
        completion_ids=[],
        trainer_state=None,
    )
    assert rewards == [pytest.approx(result.score), pytest.approx(result.score), 0.0, None]
    assert reward_function(folder, "min")(["Problem 1"], [text]) == [pytest.approx(min(result.step_scores))]


@pytest.mark.slow
def test_three_lines_score_without_django_and_importing_alone_loads_no_torch(folder):
    program = f"""
import sys, rewardmodel
assert "torch" not in sys.modules
[result] = rewardmodel.Scorer({str(folder)!r}).score([("Problem 1", "Well, hmm\\nThat is right")])
print(result.ends, "django" in sys.modules, [n for n in rewardmodel.__all__ if not getattr(rewardmodel, n)])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert (done.stdout, done.stderr) == ("[9, 23] False []\n", "")


def test_a_folder_without_a_reward_model_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"no config\.json"):
        Scorer(tmp_path)
    save_base(tmp_path)
    with pytest.raises(Refusal, match="state its step marker"):
        Scorer(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_damaged_folder_is_refused(tmp_path, folder, name):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(Refusal, match="does not hold"):
        Scorer(tmp_path)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "labels.jsonl", sums(3, ratings=[1, -1]))
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("training.md", "models.md"))
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), names := {})
    assert (names["result"].ends, callable(names["reward"])) == ([23, 35], True)
