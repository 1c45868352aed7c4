import shutil

import pytest

from rewardmodel.errors import Refusal
from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.loading import load_trained
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.tiny import PAD
from rewardmodel.network.training import train
from rewardmodel.progress import Progress
from rewardmodel.records import Trajectory
from rewardmodel.settings import TrainingSettings
from tests.rewardmodel.network.bases import GOOD, save_base, verdicts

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
    result = train(labels, [], TrainingSettings(epochs=5), folder, progress=Progress())
    assert result.metrics["train_steps"] == 18 + len(ODD_STEPS)
    return folder


def test_any_text_gets_one_score_a_step(folder):
    [steps] = Scorer(folder).score([("Сколько?", ODD_STEPS)])
    assert [sum(step) for step in steps] == pytest.approx([1] * len(ODD_STEPS))


def test_unseen_text_and_special_tokens_are_read_as_written(folder):
    tokenizer = load_trained(folder).tokenizer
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
    together = scorer.score(solutions)
    for solution, steps in zip(solutions, together, strict=True):
        assert steps == [pytest.approx(step, abs=1e-4) for step in scorer.score([solution])[0]]
    assert together[0][1] != pytest.approx(together[2][1], abs=1e-3)


def test_nothing_to_score(folder):
    scorer = Scorer(folder)
    assert scorer.score([]) == []
    assert scorer.score([("Problem 1", [])]) == [[]]
    assert scorer.score([("面" * 1000, ["Too long."])]) == [None]


def test_a_folder_without_a_reward_model_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"no config\.json"):
        Scorer(tmp_path)
    save_base(tmp_path)
    with pytest.raises(Refusal, match="classes are not negative, neutral, positive"):
        Scorer(tmp_path)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_damaged_folder_is_refused(tmp_path, folder, name):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(Refusal, match="does not hold"):
        Scorer(tmp_path)
