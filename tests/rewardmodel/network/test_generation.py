import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, GenerationConfig

from rewardmodel.generators import prompts
from rewardmodel.generators.chat import ChatServer
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers import Subject, judge
from rewardmodel.network.generation import LocalModel
from rewardmodel.training.settings import CPU_BASE
from tests.needs import missing
from tests.rewardmodel.network.bases import save_base
from tests.stack.conftest import eventually

PROBLEMS = ["What is 2 + 2?", "What is the sum of the numbers 10 and 20, please?"]


def replies(generator, settings, n, prefix=()):
    found = {problem: [] for problem in PROBLEMS}
    for request, part in generator.generate(prompts.solve(settings, p, p, n, prefix) for p in PROBLEMS):
        found[request.key] += part
    return found


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    base = save_base(tmp_path_factory.mktemp("base"), model_class=AutoModelForCausalLM)

    def local(n, prefix=(), **settings):
        settings = GeneratorSettings(generator_model=base, max_tokens=6, **settings)
        return replies(LocalModel(settings), settings, n, prefix)

    return local


def test_a_batch_gives_what_each_prompt_gives_alone(local):
    together = local(1, temperature=0)
    assert together == local(1, temperature=0, concurrency=1)
    assert together[PROBLEMS[0]] != together[PROBLEMS[1]]


def test_samples_differ_and_the_seed_fixes_them(local):
    samples = local(3, concurrency=4)
    assert samples == local(3, concurrency=4) != local(3, concurrency=4, seed=1)
    assert [len(set(part)) for part in samples.values()] == [3, 3]
    assert all(reply.truncated == (reply.tokens == 6) for part in samples.values() for reply in part)


def test_a_prefix_that_fills_the_context_is_refused(local):
    short, [long] = local(2, ["x" * 890]).values()
    assert (len(short), "the generator reads 1,024" in long.refusal) == (2, True)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_a_real_server_gives_different_samples_and_a_judges_reply(tmp_path):
    try:
        files = snapshot_download(
            CPU_BASE, allow_patterns=["*.json", "*.txt", "*.safetensors"], ignore_patterns=["*/*"]
        )
    except OSError as error:
        missing(f"needs to download {CPU_BASE}: {error}")
    # This server samples only if the model's own configuration says so.
    model = str(shutil.copytree(files, tmp_path / "model"))
    GenerationConfig.from_pretrained(model, do_sample=True).save_pretrained(model)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--dtype", "float32"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log
        ) as server,
    ):
        try:
            eventually(lambda: is_listening(port) or server.poll() is not None, 180)
            assert server.poll() is None, (tmp_path / "log").read_text()
            url = f"http://127.0.0.1:{port}/v1"
            settings = GeneratorSettings(
                generator_model=model, generator_url=url, max_tokens=12, concurrency=1, temperature=1.2
            )
            found = replies(ChatServer(settings), settings, 2)
            asked = judge.JudgeSettings(**settings.model_dump(exclude={"instruction"}))
            [(_, said)] = filter(None, judge.ask([(0, Subject("1 + 1?", ["3"]))], ChatServer(asked), asked))
            unknown = asked.but(generator_model=str(tmp_path / "absent"))
            [(_, refused)] = filter(
                None, judge.ask([(0, Subject("1 + 1?", ["3"]))], ChatServer(unknown, retries=0), unknown)
            )
        finally:
            server.kill()
    assert [len({reply.text for reply in part}) for part in found.values()] == [2, 2]
    # Twelve tokens leave no room for a verdict, and a reply that is cut off gives none.
    assert (said.votes, bool(said.reasoning), said.completion_tokens, said.prompt_tokens > 50) == (
        [],
        True,
        12,
        True,
    )
    assert (refused.votes, "absent" in refused.refusal) == ([], True)
    assert all(0 < reply.tokens <= 12 for part in found.values() for reply in part)
