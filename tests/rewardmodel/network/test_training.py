import math
import re
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForTokenClassification, AutoTokenizer

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Alternative, Kind, Trajectory
from rewardmodel.network.encoding import encode_labels
from rewardmodel.network.loading import load_base
from rewardmodel.network.objectives import LabelLoss
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import CHART_POINTS, train
from rewardmodel.training.settings import Preset, TrainingSettings
from tests.rewardmodel.network.bases import BAD, GOOD, IDLE, Recorder, outcomes, save_base, verdicts

TINY = TrainingSettings(base_model="tiny")
BRIEF = TINY.but(epochs=1)


def on(base, preset=Preset.QUICK, **settings):
    return TrainingSettings(base_model=base, preset=preset, **settings)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_base(tmp_path_factory.mktemp("base"))


def run(folder, labels, settings=BRIEF, validation=(), progress=None, cache=None, **more):
    return train(labels, folder, settings, validation=validation, workspace=cache, progress=progress, **more)


@pytest.mark.parametrize("preset", [None, *Preset])
def test_each_preset_learns_and_saves_a_standard_folder(tmp_path, base, preset, capfd):
    settings = {
        None: TINY,
        Preset.QUICK: on(base),
        Preset.LORA: on(base, Preset.LORA, epochs=30, learning_rate=1e-2),
        Preset.FULL: on(base, Preset.FULL, epochs=30, learning_rate=1e-2),
    }[preset]
    capfd.readouterr()
    result = run(tmp_path, verdicts(range(12)), settings, verdicts(range(12, 16)))
    scores = Scorer(tmp_path).score([("Problem 20", ["Well, hmm", "That is wrong"])])[0].probabilities

    assert capfd.readouterr() == ("", "")
    assert result.settings.preset is (preset or Preset.FULL)
    assert None not in vars(result.settings).values()
    assert result.metrics["auc"] == 1
    assert result.metrics["log_loss"] < result.metrics["baseline_log_loss"] / 1.5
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
    run(tmp_path, verdicts(range(3)), on(base, preset, epochs=2, layers=2))
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (base, tmp_path))
    moved = " ".join(key for key in before if not before[key].equal(after[f"model.{key}"]))
    assert {part for part in ("mlp", "embed_tokens") if part in moved} == changed


@pytest.mark.parametrize("architecture", ["gpt2", "bloom", "gpt_neo", "qwen2"])
def test_lora_and_fewer_layers_suit_other_architectures(tmp_path, architecture):
    options = {"attention_types": [[["global", "local"], 1]]} if architecture == "gpt_neo" else {}
    base = save_base(tmp_path / "base", architecture, **options)
    settings = on(base, Preset.LORA, epochs=20, learning_rate=1e-2, layers=1)
    assert run(tmp_path / "model", verdicts(range(6)), settings, verdicts([7, 8])).metrics["auc"] == 1
    scorer, short = Scorer(tmp_path / "model"), ("Problem 1", ["Well, hmm", "z"])
    beside = scorer.score([("Problem 1", ["Well, hmm", "a" * 300]), short])[1]
    assert beside.step_scores == pytest.approx(scorer.score([short])[0].step_scores, abs=1e-4)


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize("preset", [Preset.QUICK, Preset.LORA])
@pytest.mark.parametrize("pooling", [None, "mean"])
def test_the_cards_lines_give_the_same_scores_without_stepmark(
    tmp_path, base, monkeypatch, kind, preset, pooling
):
    examples = verdicts(range(6)) if kind is Kind.PRM else outcomes(range(6))
    run(
        tmp_path,
        examples,
        on(base, preset, kind=kind, pooling=pooling, epochs=5, learning_rate=1e-2),
        examples,
    )
    card = (tmp_path / "README.md").read_text()
    [lines] = re.findall(r"```python\n(.*?)```", card, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(lines, names := {})
    [ours] = Scorer(tmp_path).score([(names["problem"], names["steps"])])

    assert ours.step_scores == pytest.approx(names["step_scores"].tolist(), abs=1e-5)
    assert ours.score == pytest.approx(names["score"].item(), abs=1e-5)
    assert "rewardmodel" not in lines
    assert "not be the model's real reasoning" in card
    assert not any(base in file.read_text(errors="ignore") for file in tmp_path.iterdir())


@pytest.mark.parametrize("preset", Preset)
def test_an_orm_learns_outcomes(tmp_path, base, preset):
    settings = on(base, preset, kind=Kind.ORM, epochs=30, learning_rate=1e-2)
    metrics = run(tmp_path, outcomes(range(12)), settings, outcomes(range(12, 16))).metrics
    [result] = Scorer(tmp_path).score([("Problem 20", ["Well, hmm", "That is right"])])
    assert (metrics["auc"], metrics["baseline_auc"], metrics["validation_labels"]) == (1, 0.5, 8)
    assert result.score == result.step_scores[-1] > 0.7


def test_an_orms_target_stands_at_every_token_of_the_solution_and_none_of_the_problem(base):
    model = load_base(base, TrainingSettings(kind=Kind.ORM))
    labels = encode_labels(outcomes([1]), model.tokenizer, Progress())
    loss = LabelLoss(model, labels)(model.pack(labels.tree, labels.branches))
    plain = AutoModelForTokenClassification.from_config(model.network.config).eval()
    plain.load_state_dict(model.network.state_dict())
    expected = count = 0
    for outcome in outcomes([1]):
        tokens = model.tokenizer.encode("\n".join([outcome.problem, *outcome.steps, ""]))
        logits = plain(torch.tensor([tokens])).logits[0, len("Problem 1\n") :]
        expected, count = (
            expected - logits.log_softmax(-1)[:, int(outcome.correct)].sum(),
            count + len(logits),
        )
    assert (loss.total.item(), loss.targets) == (pytest.approx(expected.item(), rel=1e-5), count)


def test_quicks_heads_differ_most_where_the_labels_do_and_their_mean_is_the_classifier(tmp_path, base):
    coin = [Trajectory(f"Problem {i}", ("Zzz 77 ??",), (GOOD if i % 2 else BAD,)) for i in range(30, 36)]
    run(tmp_path, verdicts(range(30)) + coin, on(base, heads=8))
    sure, unsure = Scorer(tmp_path).score([("Problem 9", ["Well, hmm"]), ("Problem 9", ["Zzz 77 ??"])])
    heads, saved = (load_file(tmp_path / f"{name}.safetensors") for name in ("heads", "model"))
    assert heads["weight"].shape == (8, 3, 32)
    torch.testing.assert_close(heads["weight"].mean(0), saved["score.weight"])
    assert unsure.spread[0] > 2 * sure.spread[0] > 0


@pytest.mark.parametrize("preset", [Preset.LORA, Preset.FULL])
def test_gradient_checkpointing_changes_nothing_and_bf16_little(tmp_path, base, preset):
    settings = on(base, preset, epochs=8, learning_rate=3e-3, precision="float32")
    plain, checkpointed, half = (
        run(tmp_path, verdicts(range(4)), settings.but(**change)).losses
        for change in ({}, {"gradient_checkpointing": True}, {"precision": "bf16"})
    )
    assert checkpointed == pytest.approx(plain, abs=1e-5)
    assert half == pytest.approx(plain, abs=0.05)
    assert half != pytest.approx(plain, abs=1e-6)
    assert {weights.dtype for weights in load_file(tmp_path / "model.safetensors").values()} == {
        torch.float32
    }


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("preset", [Preset.QUICK, Preset.FULL])
def test_text_is_learnt_first_without_what_quotes_a_held_out_problem(tmp_path, tied, preset):
    base = save_base(tmp_path / "base", model_class=AutoModelForCausalLM, tie_word_embeddings=tied)
    settings = on(base, preset, epochs=1, lm_epochs=20, lm_learning_rate=1e-2, max_tokens=40)
    texts = ["Two and two make four. " * 4, "See PROBLEM 9!", "A secret question, solved."]
    progress = Recorder()
    more = {"math_text": texts, "test_problems": ["a secret  question"]}
    run(tmp_path / "model", verdicts([1]), settings, verdicts([9]), progress, **more)
    log = " ".join(progress.lines)
    before, after = map(float, re.search(r"from (\S+) to (\S+)\.", log).groups())
    assert "Left out 2 of 3 texts" in log
    assert "Read 90 tokens" in log
    assert after < before - 0.5


def test_running_out_of_memory_is_refused_with_advice(tmp_path):
    class Greedy(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Training":
                torch.empty(2**55)

    with pytest.raises(Refusal, match=r"ran out of memory\. Turn on gradient checkpointing"):
        run(tmp_path, verdicts([1]), progress=Greedy())


def test_only_rated_steps_are_supervised(tmp_path):
    five_steps = Trajectory("p", tuple("abcde"), (GOOD, IDLE, BAD, None, None))
    assert run(tmp_path, [five_steps]).metrics["train_labels"] == 3


def test_every_alternative_and_every_repeated_rating_counts(tmp_path):
    branching = Trajectory("p", ("a",), (GOOD,), (Alternative(0, "x", BAD), Alternative(1, "y", IDLE)))
    metrics = run(tmp_path, [branching, Trajectory("p", ("a",), (BAD,))]).metrics
    assert (metrics["train_solutions"], metrics["train_labels"]) == (2, 4)


def test_a_rating_beyond_the_limit_is_reported_and_its_solution_gets_no_score(tmp_path, base):
    steps = ("a" * 29, "b" * 29, "c" * 29)
    progress = Recorder()
    labels = [Trajectory("p", steps, (GOOD, GOOD, BAD))]
    result = run(tmp_path, labels, on(base, max_tokens=80), progress=progress)

    assert (result.metrics["train_labels"], result.metrics["lost_labels"]) == (2, 1)
    assert any("1 of the training solutions. Labels left out for that: 1." in line for line in progress.lines)
    whole, prefix = Scorer(tmp_path).score([("p", steps), ("p", steps[:2])])
    assert (whole.score, whole.step_scores, whole.tokens) == (None, [], 92)
    assert len(prefix.step_scores) == 2


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([], BRIEF, "no rated steps"),
        ([Trajectory("p", ("a",), (None,))], BRIEF, "no rated steps"),
        (outcomes([1]), BRIEF, "an ORM from outcomes"),
        (verdicts([1]), TINY.but(max_tokens=3), "Raise the token limit"),
        (verdicts([1]), TINY.but(learning_rate=1e30), "lower learning rate"),
        (verdicts([1]), TINY.but(learning_rate=1e300, epochs=1), "lower learning rate"),
    ],
)
def test_a_run_that_cannot_work_is_refused_and_saves_nothing(tmp_path, labels, settings, message):
    with pytest.raises(Refusal, match=message):
        run(tmp_path, labels, settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rating", [GOOD, BAD])
def test_one_label_is_enough_and_what_cannot_be_measured_is_none(tmp_path, base, rating):
    for settings in (TINY.but(epochs=3), on(base, Preset.QUICK)):
        result = run(tmp_path, [Trajectory("p", ("a",), (rating,))], settings)
        assert all(map(math.isfinite, result.losses))
        assert [result.metrics[key] for key in ("log_loss", "baseline_log_loss", "auc")] == [None] * 3


def test_a_seed_fixes_the_model(tmp_path):
    first, again, other = (
        run(tmp_path, verdicts(range(4)), BRIEF.but(epochs=3, seed=seed)) for seed in (1, 1, 2)
    )
    assert first.losses == pytest.approx(again.losses)
    assert first.losses != pytest.approx(other.losses)


def test_the_epoch_that_validates_best_is_kept(tmp_path):
    contrary = [replace(item, ratings=(BAD, BAD)) for item in verdicts(range(10, 50))]
    progress = Recorder()
    result = run(tmp_path, verdicts(range(8)), TINY.but(epochs=12), contrary, progress)
    logged = [float(line.split()[-1][:-1]) for line in progress.lines if line.startswith("Epoch")]
    assert result.metrics["log_loss"] == pytest.approx(min(logged), abs=1e-3)
    assert min(logged) < logged[-1] - 0.1


def test_progress_can_stop_a_run(tmp_path):
    class Cancel(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Training" and 0 < done < total:
                raise InterruptedError

    with pytest.raises(InterruptedError):
        run(tmp_path, verdicts(range(4)), TINY, progress=Cancel())
    assert not list(tmp_path.iterdir())


def test_quick_reuses_features_only_of_the_same_weights(tmp_path):
    def retrain(problems, cache=tmp_path / "cache"):
        progress = Recorder()
        settings = on(str(tmp_path / "base"), Preset.QUICK, epochs=20)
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
    arguments = (tmp_path / "model", verdicts([1]), on(base, Preset.QUICK, epochs=1))
    run(*arguments, cache=tmp_path / "cache")
    [file] = (tmp_path / "cache").iterdir()
    file.write_text("not a database" * 100)
    with pytest.raises(Refusal, match=f"{file.name}.*safe to delete"):
        run(*arguments, cache=tmp_path / "cache")


def test_the_next_quick_model_scores_from_the_cache_what_it_would_compute(tmp_path, base):
    pool, workspace = [("Problem 20", ["Well, hmm", "That is odd"])], tmp_path / "cache"
    run(tmp_path / "first", verdicts(range(3)), on(base), cache=workspace)
    Scorer(tmp_path / "first", workspace=workspace).score(pool)
    run(tmp_path / "second", verdicts(range(6)), on(base), cache=workspace)
    cached = Scorer(tmp_path / "second", workspace=workspace)
    assert cached.score(pool)[0].step_scores == pytest.approx(
        Scorer(tmp_path / "second").score(pool)[0].step_scores
    )
    assert (cached._cache.hits, len(list(workspace.iterdir()))) == (2, 1)
