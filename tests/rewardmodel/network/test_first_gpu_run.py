"""What a GPU's first user would meet, as far as a CPU can show it."""

import json
import os

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForCausalLM
from transformers.integrations import hub_kernels

from rewardmodel import Progress, Refusal, Scorer, TrainingSettings, train
from rewardmodel.evaluation.steps import log_loss
from rewardmodel.generators import prompts
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.network import loading, objectives
from rewardmodel.network.generation import LocalModel
from rewardmodel.training import hardware
from tests.rewardmodel.network.bases import BAD, GOOD, IDLE, Recorder, save_base, verdicts

BRIEF = TrainingSettings(base_model="tiny", epochs=2)


@pytest.fixture
def fetched(monkeypatch):
    """The kernels that transformers tried to fetch, which it never gets."""
    names = []

    def fetch(name, **_):
        names.append(name)
        raise ValueError("no Hub here")

    monkeypatch.setattr(hub_kernels, "get_kernel_hub", fetch)
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    return names


def base_stating(folder, **stated):
    save_base(folder)
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | stated))
    return TrainingSettings(base_model=str(folder), preset="quick", epochs=1)


@pytest.mark.parametrize("attention", ["kernels-community/flash-attn2", "flash_attention_2"])
def test_a_configuration_cannot_fetch_a_kernel_unless_the_operator_allows_it(
    tmp_path, monkeypatch, fetched, attention
):
    settings = base_stating(tmp_path / "base", attn_implementation=attention)
    train(verdicts([1]), tmp_path / "model", settings)
    assert Scorer(tmp_path / "model").score([("p", "a")])[0].score
    assert (fetched, os.environ.get("USE_HUB_KERNELS")) == ([], None)

    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    with pytest.raises(Refusal):
        train(verdicts([1]), tmp_path / "model", settings)
    assert fetched


def test_a_quantized_base_that_needs_kernels_is_refused(tmp_path, fetched):
    settings = base_stating(tmp_path, quantization_config={"quant_method": "mxfp4"})
    with pytest.raises(Refusal, match="USE_HUB_KERNELS=YES"):
        train(verdicts([1]), tmp_path / "model", settings)
    assert not fetched


@pytest.mark.parametrize("preset", ["lora", "full"])
def test_after_training_in_bf16_the_metrics_are_those_of_the_saved_model(tmp_path, preset):
    base = save_base(tmp_path / "base")
    settings = TrainingSettings(
        base_model=base, preset=preset, precision="bf16", epochs=5, learning_rate=1e-2
    )
    result = train(verdicts(range(6)), tmp_path / "model", settings, validation=verdicts([9]))
    pairs = [("Problem 9", ["Well, hmm", f"That is {word}"]) for word in ("right", "wrong")]
    right, wrong = Scorer(tmp_path / "model").score(pairs)
    saved = log_loss([IDLE, GOOD, BAD], [*right.probabilities, wrong.probabilities[1]])
    assert result.metrics["log_loss"] == pytest.approx(saved, abs=1e-2 if torch.cuda.is_available() else 1e-5)


def test_attention_never_takes_cudnn_and_the_caller_gets_it_back(tmp_path, monkeypatch):
    attend, allowed = torch.nn.functional.scaled_dot_product_attention, set()

    def watched(*arguments, **options):
        allowed.add(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    base = save_base(tmp_path / "base", model_class=AutoModelForCausalLM)
    settings = TrainingSettings(base_model=base, preset="lora", epochs=1, gradient_checkpointing=True)
    train(verdicts([1]), tmp_path / "model", settings)
    Scorer(tmp_path / "model").score([("p", "a")])
    sampling = GeneratorSettings(generator_model=base, max_tokens=2)
    list(LocalModel(sampling).generate([prompts.solve(sampling, "p", "p", 1, ())]))
    assert allowed == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_the_language_model_loss_never_holds_more_than_a_chunk_of_logits(tmp_path, monkeypatch):
    base = save_base(tmp_path, model_class=AutoModelForCausalLM)
    model = loading.load_base(base, TrainingSettings(preset="full"))
    head = loading.load_language_head(base, model)
    loss = objectives.TextLoss(model, head, ["Six sevens make 42. " * 5, "Two and two."])
    rows = []
    head.register_forward_hook(lambda _, inputs, logits: rows.append(len(logits)))

    def measured(chunk):
        monkeypatch.setattr(objectives, "LOGITS_CHUNK", chunk)
        model.network.zero_grad()
        rows.clear()
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.shape) or t, lambda t: t):
            total = loss(loss.packs).total
        assert not [shape for shape in kept if shape[-1:] == (head.out_features,)]
        total.backward()
        return total.detach(), model.network.get_input_embeddings().weight.grad.clone()

    torch.testing.assert_close(measured(10_000), measured(16), atol=1e-4, rtol=1e-4)
    assert max(rows) == 16


@pytest.mark.parametrize(
    ("changes", "named", "not_named"),
    [
        ({"preset": "full"}, "`gradient_checkpointing`.*`preset` to lora.*`max_tokens` from 1,024", "quick"),
        ({"preset": "lora", "gradient_checkpointing": True, "precision": "bf16"}, "to quick", "bf16|checkp"),
        ({"preset": "quick", "precision": "float32"}, "`precision` to bf16", "preset|checkpointing"),
    ],
)
def test_a_full_gpu_names_the_settings_that_would_help(tmp_path, changes, named, not_named):
    class Full(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Training":
                raise torch.OutOfMemoryError("CUDA out of memory.")

    settings = TrainingSettings(base_model=save_base(tmp_path), **changes)
    with pytest.raises(Refusal, match=f"^(?!.*({not_named}))The GPU ran out of memory.*{named}"):
        train(verdicts([1]), tmp_path / "model", settings, progress=Full())


def pretend_driver(folder, monkeypatch, output, cuda, status=0):
    program = folder / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho '{output}'\nexit {status}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware, "torch_cuda", lambda: cuda)


@pytest.mark.parametrize(
    ("output", "cuda", "status", "said"),
    [
        ("NVIDIA H100, 81559, 580.65.06", "13.0", 0, "GPU: NVIDIA H100, 80 GB, with driver 580.65.06"),
        ("A10, 23028, 550.54\nA10, 23028, 550.54", "12.6", 0, "GPU: 2 × A10, 22 GB"),
        (
            "A10, 23028, 550.54",
            "13.0",
            0,
            "CPU. The A10 has driver 550.54, and this torch, built for CUDA 13",
        ),
        ("A10, 23028, 580.1", None, 0, "CPU. The installed torch is built for CPUs only"),
        ("Driver/library version mismatch", "13.0", 18, "CPU. The NVIDIA driver does not answer: Driver/"),
        ("", "13.0", 0, "CPU. No NVIDIA GPU was found."),
    ],
)
def test_the_device_is_explained_from_the_driver_and_torchs_build(
    tmp_path, monkeypatch, output, cuda, status, said
):
    assert hardware.torch_cuda() == torch.version.cuda
    pretend_driver(tmp_path, monkeypatch, output, cuda, status)
    assert str(hardware.hardware()).startswith(said)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine that falls back to its CPU")
def test_the_log_says_why_a_gpu_was_not_used(tmp_path, monkeypatch):
    pretend_driver(tmp_path, monkeypatch, "A10, 23028, 550.54", "13.0")
    train(verdicts([1]), tmp_path / "model", BRIEF, progress=(progress := Recorder()))
    assert progress.lines[0].startswith("Device: CPU. The A10 has driver 550.54")
    with pytest.raises(Refusal, match="device cuda cannot be used"):
        Scorer(tmp_path / "model", device="cuda")


@pytest.mark.parametrize("preset", ["full", "quick"])
def test_tensorboard_gets_the_losses_and_the_metrics(tmp_path, preset):
    settings = TrainingSettings(
        base_model=save_base(tmp_path / "base"), preset=preset, epochs=3, report_to=["tensorboard"]
    )
    result = train(verdicts([1]), tmp_path / "model", settings, validation=verdicts([2]), workspace=tmp_path)
    events = EventAccumulator(str(tmp_path / "runs" / "model")).Reload()
    assert [event.value for event in events.Scalars("labels/loss")] == pytest.approx(result.losses)
    assert events.Scalars("final/log_loss")[0].value == pytest.approx(result.metrics["log_loss"])


def test_a_missing_tracker_is_refused_at_once_and_a_failing_one_costs_no_model(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("it is down")

    monkeypatch.setattr("accelerate.tracking.get_available_trackers", lambda: ["tensorboard"])
    monkeypatch.setattr("torch.utils.tensorboard.SummaryWriter.add_scalar", fail)
    with pytest.raises(Refusal, match="pip install wandb"):
        train(verdicts([1]), tmp_path / "model", BRIEF.but(report_to=["wandb"]))
    settings, progress = BRIEF.but(report_to=["tensorboard"]), Recorder()
    train(verdicts([1]), tmp_path / "model", settings, workspace=tmp_path, progress=progress)
    assert progress.lines.count("Reporting to tensorboard has stopped: it is down") == 1
    assert Scorer(tmp_path / "model").kind == "prm"
