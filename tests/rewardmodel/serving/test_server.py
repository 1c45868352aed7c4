import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import urllib3

from rewardmodel import Refusal, ScoredSolution, reward_function
from rewardmodel.serving import command, contracts
from tests.needs import ROOT
from tests.reward_servers import served
from tests.waiting import eventually

TEXT, STEPS = "Well, hmm\nThat is wrong", ["Well, hmm", "That is wrong"]
USER, REPLY = {"role": "user", "content": "Problem 1"}, {"role": "assistant", "content": TEXT}


def post(url, body=None, **options):
    with urllib3.PoolManager(retries=False) as pool:
        return pool.request("POST", url, body=json.dumps(body), **options)


def one(text="a"):
    return {"solutions": [{"problem": "p", "completion": text}]}


@pytest.fixture(scope="module")
def url(scorer):
    with served(scorer) as url:
        yield url


def test_each_form_of_a_solution_gets_the_scorers_scores(url, scorer):
    rows = [
        {"problem": "Problem 1", "completion": TEXT},
        {"problem": "Problem 1", "steps": STEPS},
        {"messages": [{"role": "system", "content": "Be brief."}, USER, REPLY]},
        {"problem": "Problem 1", "messages": [REPLY]},
        {"problem": "Problem 1", "steps": []},
        {"problem": "\ud83d", "completion": "面" * 500},
    ]
    *alike, empty, long = post(f"{url}/score", {"solutions": rows}).json()["results"]
    [expected] = scorer.score([("Problem 1", TEXT)])
    for result in alike:
        assert [result["score"], *result["step_scores"]] == pytest.approx(
            [expected.score, *expected.step_scores]
        )
        assert result["ends"] == expected.ends
    assert [(result["score"], result["step_scores"]) for result in (empty, long)] == [(None, [])] * 2
    assert post(f"{url}/score", {"solutions": []}).json() == {"results": []}


@pytest.mark.parametrize(
    ("path", "body", "detail"),
    [
        ("score", [], "should be an object"),
        ("score", {}, "`solutions` is missing"),
        ("score", {"solutions": [{"steps": ["a"]}]}, "`problem` is missing"),
        ("score", {"solutions": [{"problem": "p"}]}, "Give one of"),
        ("score", {"solutions": [{"problem": "p", "steps": ["a"], "completion": "a"}]}, "Give one of"),
        ("score", {"solutions": [{"problem": "p", "steps": [1]}]}, "solutions[0].steps[0]"),
        ("score", {"solutions": [{"messages": [USER]}]}, "`messages`"),
        ("score", {"solutions": [{"problem": "p", "steps": ["a" * 150_000] * 2}]}, "200,000 characters"),
        ("score", {"solutions": one()["solutions"] * 1001}, "at most 1000"),
        ("get_reward", {"query": ["a"], "prompts": []}, "same length"),
        ("get_reward", {"query": ["a"], "prompts": ["b"]}, "followed by the response"),
    ],
)
def test_a_bad_request_gets_400_and_its_cause(url, path, body, detail):
    reply = post(f"{url}/{path}", body)
    assert reply.status == 400
    assert detail in reply.json()["detail"]


def test_a_body_that_is_no_json_or_too_large_is_refused(url, monkeypatch):
    with urllib3.PoolManager() as pool:
        send = partial(pool.request, "POST", f"{url}/score")
        assert [send(body=body).status for body in (b"{", b"\xff", b"[" * 100_000)] == [400] * 3
        monkeypatch.setattr(contracts, "MAX_BODY_BYTES", 10)
        assert [send(body=body).status for body in (b" " * 11, iter([b" " * 11]))] == [413] * 2


@pytest.mark.parametrize(
    ("prompt", "ending"),
    [
        ("Problem 1", ""),
        ("Problem 1", "</s>"),
        (
            "<|im_start|>system\nHi<|im_end|><|im_start|>user\nProblem 1<|im_end|><|im_start|>assistant\n",
            "<|im_end|>\n<|endoftext|>",
        ),
        (
            "<|start_header_id|>user<|end_header_id|>\n\nProblem 1<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n",
            "<|eot_id|>",
        ),
        ("<bos><start_of_turn>user\nProblem 1<end_of_turn>\n<start_of_turn>model\n", "<end_of_turn>"),
        ("<s>[INST] Problem 1 [/INST]", "</s>"),
        ("<｜User｜>Problem 1<｜Assistant｜>", "<｜end▁of▁sentence｜>"),
        ("<|user|>Problem 1<|end|><|assistant|>", "<|end|>"),
    ],
)
def test_openrlhf_gets_the_score_of_the_text_inside_its_template(url, scorer, prompt, ending):
    answer = post(
        f"{url}/get_reward", {"query": [prompt + TEXT + ending], "prompts": [prompt], "labels": [None]}
    )
    expected = pytest.approx([scorer.score([("Problem 1", TEXT)])[0].score])
    logs = {"prm_steps": [2], "prm_too_long": [0]}
    assert answer.json() == {"rewards": expected, "scores": expected, "extra_logs": logs}


def test_openrlhf_gets_a_number_for_what_has_no_score(url):
    prompts = ["p", "<｜User｜>p<｜Assistant｜><think>\n"]
    queries = [prompts[0] + "面" * 500, prompts[1] + "Thinking that never ends"]
    answer = post(f"{url}/get_reward", {"query": queries, "prompts": prompts}).json()
    assert (answer["rewards"], answer["extra_logs"]["prm_too_long"]) == ([0, 0], [1, 0])


def test_a_token_comes_as_a_header_or_as_the_password_of_a_url(scorer, monkeypatch):
    with served(scorer, token="secret") as url:
        offers = ({}, {"Authorization": "Bearer other"}, {"Authorization": "Basic é"})
        offers += ({"Authorization": "Bearer secret"}, urllib3.make_headers(basic_auth="any:secret"))
        assert [post(f"{url}/score", one(), headers=h).status for h in offers] == [401, 401, 401, 200, 200]
        with pytest.raises(Refusal, match="STEPMARK_MODEL_TOKEN"):
            reward_function(url)(["p"], ["a"])
        monkeypatch.setenv("STEPMARK_MODEL_TOKEN", "secret")
        assert reward_function(url)(["p"], [TEXT]) == pytest.approx(reward_function(scorer)(["p"], [TEXT]))


class Gated:
    """Scores a number as itself, once it is let go, and notes the size of each batch."""

    kind, max_tokens = "prm", 10

    def __init__(self):
        self.open, self.batches = threading.Event(), []

    def stream(self, solutions):
        self.batches.append(len(solutions))
        self.open.wait(30)
        if ("p", "fail") in solutions:
            raise Refusal("The GPU ran out of memory.")
        return [ScoredSolution([text], [1], 1, float(text)) for _, text in solutions]


def queued(url):
    with urllib3.PoolManager() as pool:
        return pool.request("GET", f"{url}/healthz").json()["queued"]


def test_requests_that_wait_share_a_batch_and_one_more_gets_503():
    scorer = Gated()
    with served(scorer, capacity=6) as url, ThreadPoolExecutor(6) as callers:
        first = callers.submit(post, f"{url}/score", one("0"))
        eventually(lambda: scorer.batches)
        rest = [callers.submit(post, f"{url}/score", one(text)) for text in ("1", "2", "fail", "4", "5")]
        eventually(lambda: queued(url) == 6)
        full = post(f"{url}/score", one("6"))
        scorer.open.set()
        replies = [caller.result() for caller in (first, *rest)]
        assert post(f"{url}/score", {"solutions": one()["solutions"] * 7}).status == 400
        assert queued(url) == 0
    assert (full.status, full.headers["Retry-After"], scorer.batches[:2]) == (503, "1", [1, 5])
    assert (replies.pop(3).status, [r.json()["results"][0]["score"] for r in replies]) == (
        500,
        [0, 1, 2, 4, 5],
    )


def test_a_request_whose_caller_has_left_is_not_scored():
    scorer = Gated()
    with served(scorer) as url, ThreadPoolExecutor() as callers:
        callers.submit(post, f"{url}/score", one("0"))
        eventually(lambda: scorer.batches)
        with pytest.raises(urllib3.exceptions.ReadTimeoutError):
            post(f"{url}/score", one("1"), timeout=0.2)
        assert [queued(url) for _ in range(5)] == [2] * 5
        scorer.open.set()
        eventually(lambda: queued(url) == 0)
    assert scorer.batches == [1]


def test_the_commands_mistakes_get_one_plain_message(tmp_path, monkeypatch):
    monkeypatch.delenv("STEPMARK_MODEL_TOKEN", raising=False)
    (tmp_path / "model.zip").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in (
            ([tmp_path, "--host", "0.0.0.0"], "needs a token"),
            ([tmp_path, "--port", taken.getsockname()[1]], "Choose another"),
            ([tmp_path, "--port", 70_000], "no port"),
            ([tmp_path, "--port", 0], "no config.json"),
            ([tmp_path / "model.zip"], "Unzip"),
        ):
            with pytest.raises(SystemExit, match=message):
                command.main(list(map(str, arguments)))


@pytest.mark.slow
@pytest.mark.one_stack
def test_the_command_serves_with_no_database(folder, scorer, tmp_path):
    arguments = [sys.executable, ROOT / "manage.py", "serve-model", folder, "--port", "0", "--json"]
    environment = os.environ | {"STEPMARK_HOME": str(tmp_path / "home"), "DATABASE_URL": "nonsense"}
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE) as process:
        try:
            rewards = reward_function(json.loads(process.stdout.readline())["url"])(["p"], [TEXT])
        finally:
            process.terminate()
    assert rewards == pytest.approx([scorer.score([("p", TEXT)])[0].score], abs=1e-4)
    assert not (tmp_path / "home").exists()
