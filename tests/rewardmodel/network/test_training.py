import math
import re
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification, AutoTokenizer

from rewardmodel.errors import Refusal
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import CHART_POINTS, train
from rewardmodel.progress import Progress
from rewardmodel.records import Alternative, Trajectory
from rewardmodel.settings import Preset, TrainingSettings
from tests.needs import ROOT
from tests.rewardmodel.network.bases import BAD, GOOD, IDLE, Recorder, save_base, verdicts

BRIEF = TrainingSettings(epochs=1)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("base"))


def run(folder, labels, settings=BRIEF, validation=(), progress=None, cache=None):
    return train(labels, validation, settings, folder, cache=cache, progress=progress or Progress())


@pytest.mark.parametrize("preset", [None, *Preset])
def test_each_preset_learns_and_saves_a_standard_folder(tmp_path, base, preset, capfd):
    settings = {
        None: TrainingSettings(),
        Preset.QUICK: TrainingSettings(base),
        Preset.LORA: TrainingSettings(base, Preset.LORA, epochs=30, learning_rate=1e-2),
        Preset.FULL: TrainingSettings(base, Preset.FULL, epochs=30, learning_rate=1e-2),
    }[preset]
    if preset is Preset.QUICK and torch.cuda.is_available():
        settings = replace(settings, preset=preset)
    capfd.readouterr()
    result = run(tmp_path, verdicts(range(12)), settings, verdicts(range(12, 16)))
    [scores] = Scorer(tmp_path).score([("Problem 20", ["Well, hmm", "That is wrong"])])

    assert capfd.readouterr() == ("", "")
    assert result.settings.preset is (preset or Preset.FULL)
    assert None not in vars(result.settings).values()
    assert result.metrics["step_auc"] == 1
    assert result.metrics["step_log_loss"] < result.metrics["baseline_log_loss"] / 1.5
    assert result.losses[-1] < result.losses[0]
    assert len(result.losses) <= CHART_POINTS
    assert [max(step._fields, key=step._asdict().get) for step in scores] == ["neutral", "negative"]

    network = AutoModelForTokenClassification.from_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokens = [token for text in ("Problem 20", "\n", "Well, hmm", "\n") for token in tokenizer.encode(text)]
    plain = network(torch.tensor([tokens])).logits[0, -1].softmax(-1).tolist()
    assert plain == pytest.approx(scores[0], abs=1e-5)
    assert list(network.config.id2label.values()) == list(scores[0]._fields)


@pytest.mark.parametrize(
    ("preset", "changed"),
    [(Preset.QUICK, set()), (Preset.LORA, {"mlp"}), (Preset.FULL, {"mlp", "embed_tokens"})],
)
def test_a_preset_changes_only_its_own_weights(tmp_path, base, preset, changed):
    run(tmp_path, verdicts(range(3)), TrainingSettings(base, preset, epochs=2))
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (base, tmp_path))
    moved = " ".join(key for key in before if not before[key].equal(after[f"model.{key}"]))
    assert {part for part in ("mlp", "embed_tokens") if part in moved} == changed


@pytest.mark.parametrize("architecture", ["gpt2", "bloom"])
def test_lora_suits_other_architectures(tmp_path, architecture):
    settings = TrainingSettings(save_base(tmp_path / "base", architecture), Preset.LORA, 20, 1e-2)
    assert run(tmp_path / "model", verdicts(range(6)), settings, verdicts([7, 8])).metrics["step_auc"] == 1


def test_the_manual_gives_the_same_scores_with_and_without_stepmark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path / "my-model", verdicts(range(3)))
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL):
        exec(example, names)
    plain = names["model"](torch.tensor([names["tokens"]])).logits[0, names["ends"]].softmax(-1).tolist()
    assert plain == [pytest.approx(step, abs=1e-5) for step in names["steps"]]


def test_only_rated_steps_are_supervised(tmp_path):
    five_steps = Trajectory("p", tuple("abcde"), (GOOD, IDLE, BAD, None, None))
    assert run(tmp_path, [five_steps]).metrics["train_steps"] == 3


def test_every_alternative_and_every_repeated_rating_counts(tmp_path):
    branching = Trajectory("p", ("a",), (GOOD,), (Alternative(0, "x", BAD), Alternative(1, "y", IDLE)))
    metrics = run(tmp_path, [branching, Trajectory("p", ("a",), (BAD,))]).metrics
    assert (metrics["train_solutions"], metrics["train_steps"]) == (2, 4)


def test_a_rating_beyond_the_limit_is_reported_and_its_solution_gets_no_score(tmp_path, base):
    steps = ("a" * 29, "b" * 29, "c" * 29)
    progress = Recorder()
    labels = [Trajectory("p", steps, (GOOD, GOOD, BAD))]
    result = run(tmp_path, labels, TrainingSettings(base, max_tokens=80), progress=progress)

    assert (result.metrics["train_steps"], result.metrics["lost_steps"]) == (2, 1)
    assert any("Left out 1 of the training ratings" in line for line in progress.lines)
    whole, prefix = Scorer(tmp_path).score([("p", steps), ("p", steps[:2])])
    assert whole is None
    assert len(prefix) == 2


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([], BRIEF, "no rated steps"),
        ([Trajectory("p", ("a",), (None,))], BRIEF, "no rated steps"),
        (verdicts([1]), TrainingSettings(max_tokens=3), "Raise the token limit"),
        (verdicts([1]), TrainingSettings(learning_rate=1e30), "lower learning rate"),
        (verdicts([1]), TrainingSettings(learning_rate=1e300, epochs=1), "lower learning rate"),
    ],
)
def test_a_run_that_cannot_work_is_refused_and_saves_nothing(tmp_path, labels, settings, message):
    with pytest.raises(Refusal, match=message):
        run(tmp_path, labels, settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rating", [GOOD, BAD])
def test_one_label_is_enough_and_what_cannot_be_measured_is_none(tmp_path, base, rating):
    for settings in (TrainingSettings(epochs=3), TrainingSettings(base, Preset.QUICK)):
        result = run(tmp_path, [Trajectory("p", ("a",), (rating,))], settings)
        assert all(map(math.isfinite, result.losses))
        assert [result.metrics[key] for key in ("step_log_loss", "baseline_log_loss", "step_auc")] == [
            None
        ] * 3


def test_a_seed_fixes_the_model(tmp_path):
    first, again, other = (
        run(tmp_path, verdicts(range(4)), replace(BRIEF, epochs=3, seed=seed)) for seed in (1, 1, 2)
    )
    assert first.losses == pytest.approx(again.losses)
    assert first.losses != pytest.approx(other.losses)


def test_the_epoch_that_validates_best_is_kept(tmp_path):
    contrary = [replace(item, ratings=(BAD, BAD)) for item in verdicts(range(10, 50))]
    progress = Recorder()
    result = run(tmp_path, verdicts(range(8)), TrainingSettings(epochs=12), contrary, progress)
    logged = [float(line.split()[-1][:-1]) for line in progress.lines if line.startswith("Epoch")]
    assert result.metrics["step_log_loss"] == pytest.approx(min(logged), abs=1e-3)
    assert min(logged) < logged[-1] - 0.1


def test_progress_can_stop_a_run(tmp_path):
    class Cancel(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Training" and 0 < done < total:
                raise InterruptedError

    with pytest.raises(InterruptedError):
        run(tmp_path, verdicts(range(4)), TrainingSettings(), progress=Cancel())
    assert not list(tmp_path.iterdir())


def test_quick_reuses_features_only_of_the_same_weights(tmp_path):
    def retrain(problems, cache=tmp_path / "cache"):
        progress = Recorder()
        settings = TrainingSettings(str(tmp_path / "base"), Preset.QUICK, epochs=20)
        result = run(tmp_path / "model", verdicts(range(problems)), settings, progress=progress, cache=cache)
        return result.losses, " ".join(line for line in progress.lines if "cache" in line)

    save_base(tmp_path / "base")
    assert retrain(2)[1] == ""
    losses, log = retrain(3)
    assert "6 of 9" in log
    assert losses == pytest.approx(retrain(3, cache=None)[0], abs=1e-4)
    save_base(tmp_path / "base", seed=1)
    assert retrain(3)[1] == ""


def test_a_damaged_cache_is_named(tmp_path, base):
    arguments = (tmp_path / "model", verdicts([1]), TrainingSettings(base, Preset.QUICK, epochs=1))
    run(*arguments, cache=tmp_path / "cache")
    [file] = (tmp_path / "cache").iterdir()
    file.write_text("not a database" * 100)
    with pytest.raises(Refusal, match=f"{file.name}.*safe to delete"):
        run(*arguments, cache=tmp_path / "cache")
