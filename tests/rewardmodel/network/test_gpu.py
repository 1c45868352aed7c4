"""What only a machine with a GPU can check. CI has none, so there too these skip. See `make test-gpu`."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from rewardmodel import Progress, Refusal, Scorer, TrainingSettings, Trajectory, train
from rewardmodel.evaluation.steps import log_loss
from rewardmodel.generators import prompts
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.network.devices import default_device, describe_device
from rewardmodel.network.generation import LocalModel
from rewardmodel.serving import remote
from tests.reward_servers import served
from tests.rewardmodel.network.bases import BAD, GOOD, IDLE, Recorder, outcomes, save_base, verdicts

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason=f"needs a CUDA GPU, and has a {describe_device(default_device())}"
)
PAIRS = [("Problem 99", ["Well, hmm", f"That is {word}"]) for word in ("right", "wrong")]
WITH_NUMBERS = ("Solve $3x = 12$.", ["Divide both sides by 3.", "So $x = 4$."])
TRAINING = {"epochs": 12, "learning_rate": 1e-2, "batch_tokens": 256}


def assert_learnt_and_alike_on_the_cpu(folder, precision):
    on_gpu = Scorer(folder, precision=precision).score([*PAIRS, WITH_NUMBERS])
    on_cpu = Scorer(folder, device="cpu").score([*PAIRS, WITH_NUMBERS])
    assert on_gpu[0].step_scores[-1] > on_gpu[1].step_scores[-1] + 0.3
    for ours, theirs in zip(on_gpu, on_cpu, strict=True):
        tolerance = 1e-4 if precision == "float32" else 3e-2
        assert ours.step_scores == pytest.approx(theirs.step_scores, abs=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("preset", ["quick", "lora", "full"])
@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
def test_each_preset_learns_on_the_gpu_and_scores_as_on_the_cpu(tmp_path, architecture, preset, precision):
    base = save_base(tmp_path / "base", architecture)
    how = {} if preset == "quick" else TRAINING
    settings = TrainingSettings(base_model=base, preset=preset, precision=precision, **how)
    train(verdicts(range(30)), tmp_path / "model", settings, validation=verdicts([50]), workspace=tmp_path)
    assert_learnt_and_alike_on_the_cpu(tmp_path / "model", precision)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("surprise", [False, True])
def test_a_tuned_quick_model_scores_as_on_the_cpu_and_its_retrain_reads_nothing_again(
    tmp_path, precision, surprise
):
    options = {"model_class": AutoModelForCausalLM, "num_hidden_layers": 4, "tie_word_embeddings": True}
    recipe = {"preset": "quick", "pooling": "mean", "tune": True, "surprise": surprise}
    base = save_base(tmp_path / "base", **options)
    settings = TrainingSettings(base_model=base, precision=precision, **recipe)
    examples = verdicts(range(30))
    examples += [Trajectory(f"Q{i}", (f"It is {i}.",), ((GOOD, BAD)[i % 2],)) for i in range(8)]
    more = {"validation": verdicts(range(40, 80)), "workspace": tmp_path, "progress": Recorder()}
    for _ in range(2):
        train(examples, tmp_path / "model", settings, **more)
    assert any("with an L2 penalty" in line for line in more["progress"].lines)
    assert "Reading the training steps: 98 of 98 were in the cache." in more["progress"].lines
    assert_learnt_and_alike_on_the_cpu(tmp_path / "model", precision)


@pytest.mark.parametrize(
    ("changes", "math_text"),
    [
        ({"kind": "orm"}, []),
        ({"gradient_checkpointing": True}, []),
        ({}, ["Six sevens make 42."] * 4),
        ({"base_model": "tiny"}, []),
    ],
)
def test_the_defaults_of_a_gpu_go_with_each_option(tmp_path, changes, math_text):
    base = save_base(tmp_path / "base", model_class=AutoModelForCausalLM)
    settings = TrainingSettings(**{"base_model": base} | TRAINING | changes)
    examples = (outcomes if settings.kind == "orm" else verdicts)(range(30))
    assert train(examples, tmp_path / "model", settings, math_text=math_text).settings.precision == "bf16"
    assert_learnt_and_alike_on_the_cpu(tmp_path / "model", "bf16")


def test_the_log_names_the_gpu_and_the_metrics_are_the_saved_models(tmp_path):
    settings, progress = TrainingSettings(base_model=save_base(tmp_path / "base"), **TRAINING), Recorder()
    result = train(
        verdicts(range(30)), tmp_path / "model", settings, validation=verdicts([99]), progress=progress
    )
    right, wrong = Scorer(tmp_path / "model").score(PAIRS)
    saved = log_loss([IDLE, GOOD, BAD], [*right.probabilities, wrong.probabilities[1]])
    assert result.metrics["log_loss"] == pytest.approx(saved, abs=5e-3)
    assert progress.lines[0].startswith(f"Device: GPU: {torch.cuda.get_device_name()}")


def test_a_language_models_verdicts_are_as_on_the_cpu(tmp_path):
    save_base(tmp_path, model_class=AutoModelForCausalLM)
    on_gpu, on_cpu = (Scorer(tmp_path, step_marker="ки", device=d).score(PAIRS)[0] for d in ("cuda", "cpu"))
    assert on_gpu.step_scores == pytest.approx(on_cpu.step_scores, abs=3e-2)


def test_a_local_generator_samples_on_the_gpu_and_the_seed_fixes_its_replies(tmp_path):
    base = save_base(tmp_path, model_class=AutoModelForCausalLM)
    settings = GeneratorSettings(generator_model=base, max_tokens=8)
    generator, requests = LocalModel(settings), [prompts.solve(settings, "p", "What is 2 + 2?", 4, ())]
    torch.cuda.reset_peak_memory_stats()
    [(_, first)], [(_, second)] = (generator.generate(requests) for _ in range(2))
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert first == second
    assert len({reply.text for reply in first}) > 1


def test_the_server_scores_on_the_gpu_from_its_own_thread(tmp_path):
    train(verdicts(range(30)), tmp_path, TrainingSettings(base_model="tiny", epochs=3))
    scorer = Scorer(tmp_path)
    with served(scorer) as url:
        assert [r.score for r in remote.connect(url).stream(PAIRS)] == [r.score for r in scorer.score(PAIRS)]


def test_a_full_gpu_is_refused_with_advice(tmp_path):
    class Greedy(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Training":
                torch.empty(2**40, device="cuda")

    with pytest.raises(Refusal, match=r"The GPU ran out of memory.*`max_tokens`"):
        train(verdicts([1]), tmp_path, TrainingSettings(base_model="tiny"), progress=Greedy())
