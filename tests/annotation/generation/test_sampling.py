import threading
import time

import pytest

from annotation.domain.core import generators
from annotation.domain.generation import sampling
from annotation.domain.labeling import batches
from annotation.models import Job
from rewardmodel.core.errors import Refusal
from tests.chat import add_up, reply
from tests.world import problems


@pytest.fixture
def sample(world, chat):
    world.load(problems(2))
    return lambda **order: world.sample(chat, **order)


def test_replies_out_of_order_land_under_their_own_problems_and_are_graded(world, chat, sample):
    second_answered = threading.Event()

    def answer(body):
        if "What is 0" in body["messages"][-1]["content"]:
            second_answered.wait(10)
            time.sleep(0.1)
        second_answered.set()
        return add_up(body)

    chat.answer = answer
    result = sample(n=6, temperature=0.5)
    rows = world.export("solutions")
    assert [row["problem"][8] for row in rows] == ["1"] * 6 + ["0"] * 6
    assert all(f"${row['problem'][8]} + 2" in row["steps"][0] and len(row["steps"]) == 3 for row in rows)
    assert all(row["correct"] == (row["given_answer"] == row["answer"]) for row in rows)
    assert (rows[0]["generator"], rows[0]["sampling"]["temperature"]) == ("stand-in", 0.5)
    assert (result["sampled"], result["tokens"], result["correct"] + result["wrong"]) == (12, 120, 12)
    assert {"temperature", "top_p", "max_tokens", "seed"} <= set(chat.requests[0])


@pytest.mark.parametrize("refuses", [False, True], ids=["ignores", "refuses"])
def test_a_server_that_cannot_give_n_at_once_still_gives_n_different_samples(world, chat, sample, refuses):
    chat.answer = lambda body: (
        (400, {"error": "n"}, {}) if refuses and "n" in body else add_up(body | {"n": 1})
    )
    sample(n=4)
    assert len({tuple(solution.steps) for solution in world.solutions()}) == len(world.solutions()) == 8


def test_a_reply_that_is_cut_off_is_kept_without_an_answer_and_thinking_is_kept_apart(world, chat, sample):
    replies = [
        reply(None, finish="length", reasoning=r"Perhaps \boxed{5}"),
        reply("It is\nA: 5\nor", finish="length"),
        reply(r"So \boxed{6}", reasoning_content=r"Not \boxed{4}"),
        reply(r"Hmm \boxed{4}</think>Thus \boxed{6}"),
    ]
    chat.answer = lambda body: replies.pop(0)
    assert sample(n=2, concurrency=1)["truncated"] == 2
    assert [(s.truncated, s.given_answer, s.grade, s.thinking) for s in world.solutions()] == [
        (True, "", "undecided", r"Perhaps \boxed{5}"),
        (True, "", "undecided", ""),
        (False, "6", "correct", r"Not \boxed{4}"),
        (False, "6", "correct", r"Hmm \boxed{4}"),
    ]
    assert batches.pool(world.project).count() == 2


def test_a_retry_waits_as_long_as_the_server_asks(chat, sample):
    times = []

    def answer(body):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "1.2"}) if len(times) == 1 else add_up(body)

    chat.answer = answer
    assert sample(n=1, concurrency=1)["sampled"] == 2
    assert times[1] - times[0] >= 1.2


def test_no_more_requests_are_under_way_than_the_concurrency(world, chat, sample):
    world.load(problems(10, 2))
    together, room, overflows = threading.Barrier(3), threading.Semaphore(3), []

    def answer(body):
        overflows.append(not room.acquire(blocking=False))
        together.wait(10)
        room.release()
        return add_up(body)

    chat.answer = answer
    sample(n=1, concurrency=3)
    assert overflows == [False] * 12


def test_a_failed_run_keeps_what_came_and_the_next_samples_only_the_rest(world, chat, sample):
    chat.answer = lambda body: (
        add_up(body | {"n": 1}) if len(chat.requests) <= 4 else (404, {"error": "gone"}, {})
    )
    with pytest.raises(Refusal, match="gone"):
        sample(n=3, concurrency=1)
    chat.answer = add_up
    assert [len(world.solutions()), sample(n=3)["sampled"], sample(n=3)["sampled"]] == [4, 2, 0]
    assert len({tuple(solution.steps) for solution in world.solutions()}) == 6


def test_budgets_stop_a_run(world, sample):
    world.load(problems(8, 2))
    assert sample(n=2, sample_budget=5)["sampled"] == 5
    assert sample(n=2, token_budget=25, concurrency=1)["tokens"] == 30
    assert "budget is used up" in Job.objects.latest("pk").log


def test_identical_samples_all_count_and_are_offered_once(world, chat, sample):
    chat.answer = lambda body: reply("Same\nA: 5")
    assert (sample(n=3)["sampled"], batches.pool(world.project).count()) == (6, 2)


def test_the_instruction_and_the_examples_make_the_prompt(chat, sample):
    sample(
        n=1,
        instruction="Be brief.",
        examples="1 + 1?\r\n\r\nA: 2\r\n---\r\n2 + 2?\n\nAdd.\n\nA: 4",
        concurrency=1,
    )
    assert [message["content"] for message in chat.requests[0]["messages"]] == [
        *(
            "Be brief.\n\n1 + 1?",
            "A: 2",
            "Be brief.\n\n2 + 2?",
            "Add.\n\nA: 4",
            "Be brief.\n\nWhat is 0 + 2 + 3?",
        )
    ]
    with pytest.raises(Refusal, match="needs a blank line"):
        sample(examples="Only a problem")


def test_a_key_goes_only_to_its_own_server_and_is_stored_nowhere(world, chat, sample, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    sample(n=1)
    settings.SERVERS = [f"{chat.url}/=STAND_IN_KEY"]
    with pytest.raises(Refusal, match="STAND_IN_KEY, which is not set"):
        sample(n=2)
    monkeypatch.setenv("STAND_IN_KEY", "sk-secret")
    chat.answer = lambda body: (403, {"error": "sk-secret is no good"}, {})
    with pytest.raises(Refusal, match=r"\[key\] is no good"):
        sample(n=2)
    assert set(chat.keys) == {"Bearer none", "Bearer sk-secret"}
    assert "sk-secret" not in str([list(Job.objects.values()), list(world.project.samplings.values())])


@pytest.mark.parametrize("status", [200, 307])
def test_a_page_or_a_redirect_is_a_plain_failure(chat, sample, status):
    chat.answer = lambda body: (status, "<html>", {"Location": f"{chat.url}/elsewhere"})
    with pytest.raises(Refusal, match=chat.url):
        sample(n=1, concurrency=1)
    assert len(chat.requests) == 1


def test_only_the_operator_chooses_servers_and_folders(world, chat, sample, settings):
    settings.SERVERS = []
    api, order = world.api(world.researcher), {"generator_model": "m", "generator_url": chat.url}
    assert "has not allowed" in api.post("sample", **order).json()["detail"]
    assert "Folders need the command" in api.post("sample", generator_model="/tmp").json()["detail"]
    assert "valid choice" in world.client(world.researcher).post(world.url("sample"), order).text
    generators.trust(world.project, sampling.SamplingSettings(**order))
    assert world.client(world.researcher).post(world.url("sample"), order).status_code == 302
    assert world.run_queued()[0]["sampled"] == 8


def test_the_token_budget_also_stops_topping_up(chat, sample):
    chat.answer = lambda body: add_up(body | {"n": 1})
    assert sample(n=64, token_budget=25, concurrency=1)["tokens"] == 30


def test_a_problem_that_the_server_refuses_is_passed_over(world, chat, sample):
    chat.answer = lambda body: (400, {"error": "too long"}, {}) if "What is 0" in str(body) else add_up(body)
    assert (sample(n=3, concurrency=1)["sampled"], chat.requests[-1]["n"]) == (3, 3)
    assert "too long" in Job.objects.latest("pk").log
    with pytest.raises(Refusal, match="too long"):
        sample(n=3, temperature=2)
    world.project.refresh_from_db()
    assert world.project.generator["temperature"] == 0.8
