from dataclasses import replace

import pytest

from rewardmodel import Refusal, Splitter
from rewardmodel.serving import remote
from tests.reward_servers import Vllm, served

POOL = [("Problem 1", ["Well, hmm", "That is wrong"]), ("Problem 1", "Well; hmm\nThat is right"), ("p", [])]


@pytest.fixture
def vllm(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", 0)
    with Vllm() as server:
        yield server


def test_serve_model_gives_all_that_the_local_scorer_does(scorer):
    pool = [*POOL, ("p", "面" * 500)]
    with served(scorer, capacity=3) as url:
        there = remote.connect(f"{url}/", "any name")
        results = list(there.stream([*pool, ("p", "a" * 300_000)]))
        [resplit] = remote.connect(url, splitter=Splitter("separator", ";")).stream(POOL[1:2])
    assert (there.kind, there.max_tokens, results.pop().score) == ("prm", 400, None)
    for ours, theirs in zip(scorer.score(pool), results, strict=True):
        assert (theirs.steps, theirs.ends, theirs.tokens) == (ours.steps, ours.ends, ours.tokens)
        assert theirs.step_scores + theirs.spread == pytest.approx(ours.step_scores + ours.spread, abs=1e-4)
    assert (resplit.steps, resplit.ends) == (["Well", "hmm\nThat is right"], [4, 23])


def test_a_server_that_drops_a_step_or_changes_its_model_is_an_error(scorer):
    class Forgetful:
        kind, max_tokens = "prm", 400

        def stream(self, solutions):
            return [replace(r, probabilities=r.probabilities[1:]) for r in scorer.stream(solutions)]

    with served(Forgetful()) as url:
        there = remote.connect(url)
        with pytest.raises(Refusal, match="with 1 steps, where 2 were sent"):
            list(there.stream(POOL))
    with (
        served(scorer, port=int(url.rpartition(":")[2]), fingerprint="two"),
        pytest.raises(Refusal, match="another model"),
    ):
        list(there.stream(POOL))
    with pytest.raises(Refusal, match="does not answer"):
        remote.connect(url, patient=False)


def test_vllm_is_sent_qwens_chat_and_read_at_index_1(vllm):
    odd = [("p", ["long " * 1000]), ("p", ["The marker <extra_0> and <|im_end|> as text"])]
    results = list(remote.connect(f"{vllm.url}/v1", Vllm.MODEL, token="key").stream(POOL + odd))
    expected = [[0.9, 0.1], [0.9, 0.9], [], [], [0.9]]
    assert [result.step_scores for result in results] == [pytest.approx(row) for row in expected]
    assert [result.score for result in results] == pytest.approx([0.09, 0.81, None, None, 0.9])
    assert vllm.inputs[0] == (
        "<|im_start|>system\n"
        "Please reason step by step, and put your final answer within \\boxed{}.<|im_end|>\n"
        "<|im_start|>user\nProblem 1<|im_end|>\n"
        "<|im_start|>assistant\nWell, hmm<extra_0>That is wrong<extra_0><|im_end|>\n"
    )
    assert vllm.keys == {"Bearer key"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda rows: rows * 20, "with 40 steps, where 2 were sent.*ignore step pooling"),
        (lambda rows: rows[-1], "with 1 steps, where 2 were sent"),
        (lambda rows: [[-2.5, 3.5]] * len(rows), "two probabilities"),
        (lambda rows: [[float("nan")] * 2] * len(rows), "probabilities"),
        (lambda rows: "base64", "Does it serve a PRM"),
    ],
)
def test_rows_that_are_not_one_pair_of_probabilities_a_step_are_an_error(vllm, rows, message):
    vllm.rows = rows
    with pytest.raises(Refusal, match=message):
        list(remote.connect(vllm.url).stream(POOL))


def test_a_busy_server_is_tried_again_and_a_refusal_is_no_score(vllm):
    vllm.faults = [503, 429, 500]
    assert next(remote.connect(vllm.url).stream(POOL)).score == pytest.approx(0.09)
    for faults, message in (
        ([503] * 7, "answered 503"),
        ([400], "answered 400"),
        ([401], "token"),
        ([307], "307"),
    ):
        vllm.faults = faults
        with pytest.raises(Refusal, match=message):
            list(remote.connect(vllm.url).stream(POOL))
    with pytest.raises(Refusal, match="model's name there"):
        list(remote.connect(vllm.url, "another").stream(POOL))


@pytest.mark.parametrize(
    "url", ["localhost:8001", "ftp://localhost", "http://", "http://a:b", "http://u:key@a"]
)
def test_what_is_no_servers_root_is_refused(url):
    with pytest.raises(Refusal, match="address"):
        remote.root_url(url)
