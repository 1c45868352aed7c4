"""A model's way out of one installation and into another, with real processes."""

import io
import json
import zipfile
from urllib.request import Request, urlopen

import psutil
import pytest

from rewardmodel import reward_function
from tests.world import sums

API = "/api/v1/projects/p"
PROBLEM, TEXT = "What is 1 + 2?", "First this.\nThen that."


@pytest.mark.slow
@pytest.mark.one_stack
def test_it_is_tried_warm_downloaded_served_used_as_a_reward_and_picks_elsewhere(stack, second_stack):
    stack.load(sums(3, ratings=[1, 1, -1]))
    model = stack.json("train", "--base-model", "tiny", "--epochs", 1)["model"]
    token = stack.json("adduser", "ada", "--role", "researcher")["token"]
    stack.serve()

    def tried():
        body = {"solutions": [{"problem": PROBLEM, "completion": TEXT}]}
        job = stack.request("POST", f"{API}/score/", token, body)[1]
        return job["state"] == "done" and job["result"]["solutions"][0]["score"]

    assert not tried()
    stack.eventually(lambda: list(stack.folder.glob("home/warm/*/*.json")))
    warm_score = tried()
    assert not [part for part in psutil.Process(stack.server.pid).memory_maps() if "torch" in part.path]
    download = Request(
        f"{stack.url}{API}/models/{model}/download/", headers={"Authorization": f"Token {token}"}
    )
    with urlopen(download) as response:
        zipfile.ZipFile(io.BytesIO(response.read())).extractall(second_stack.folder)
    # That ends the warm model's process too.
    stack.stop()

    second_stack.load(sums(4, 10))
    with second_stack.start("serve-model", f"p-model-{model}", "--port", 0, "--json") as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            assert reward_function(url)([PROBLEM], [TEXT]) == [pytest.approx(warm_score, abs=1e-4)]
            second_stack.json("batch", "--size", 2, "--model", "theirs", "--model-url", url)
        finally:
            server.terminate()
    assert (
        second_stack.python("print(Batch.objects.get().selector.base, Task.objects.count())") == "theirs 2\n"
    )
