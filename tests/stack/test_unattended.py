"""From problems alone, through three generations, with real workers and simulated labelers."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from annotation.domain.generation.sampling import SHARD_SAMPLES
from rewardmodel.labelers import arithmetic
from tests.chat import reply
from tests.world import problems

WORKED_ON = """
import json
print(json.dumps({
    "selectors": [batch.selector_id for batch in Batch.objects.order_by("generation")],
    "retried": Job.objects.filter(attempt=2, state="done").count(),
    "failed": list(Job.objects.filter(state="failed").values_list("error", flat=True)),
    "unlabelled": Slot.objects.exclude(state="filled").count(),
    "note": Project.objects.get().loop_note,
}))
"""


def kill_a_busy_model_worker(stack):
    try:
        workers = [p for p in stack.processes() if p.cmdline()[-1:] == ["models"] and p.children()]
        return [worker.kill() for worker in workers]
    except psutil.Error:
        return []


@pytest.mark.slow
def test_three_generations_run_unattended_though_a_worker_is_killed(stack, chat):
    stack.environment["STEPMARK_SERVERS"] = chat.url
    stack.load(problems(12))
    roles = {"researcher": "researcher", "one": "labeler", "two": "labeler"}
    researcher, *labelers = (
        stack.json("adduser", name, "--role", role)["token"] for name, role in roles.items()
    )
    stack.serve()

    def call(method, route, body=None, token=researcher):
        return stack.request(method, f"/api/v1/{route}/", token, body)[:2]

    def simulate_a_labeler(token):
        labelled, deadline = [], time.monotonic() + 600
        while call("GET", "projects/P/loop")[1]["on"] and time.monotonic() < deadline:
            status, task = call("POST", "projects/P/next", token=token)
            if status == 204:
                time.sleep(1)
                continue
            ratings = [rating or 1 for rating in arithmetic.ratings(task["steps"])]
            assert call("POST", f"leases/{task['lease']}/submit", {"ratings": ratings}, token)[0] == 201
            labelled.append(tuple(task["steps"]))
        return labelled

    assert (
        call("POST", "projects/P/sample", {"generator_model": "m", "generator_url": chat.url, "n": 1})[0]
        == 202
    )
    call("POST", "projects/P/loop", {"size": 10, "samples": 2, "generations": 3, "base_model": "tiny"})
    with ThreadPoolExecutor() as threads:
        working = [threads.submit(simulate_a_labeler, token) for token in labelers]
        stack.eventually(lambda: kill_a_busy_model_worker(stack))
        labelled = [steps for labeler in working for steps in labeler.result()]

    assert json.loads(stack.python(WORKED_ON)) == {
        "selectors": [None, 1, 2],
        "retried": 1,
        "failed": [],
        "unlabelled": 0,
        "note": "It has finished batch 3.",
    }
    status = stack.json("status")
    assert status["annotations"] == len(labelled) == len(set(labelled)) >= 30
    assert status["solutions"] == sum(request.get("n", 1) for request in chat.requests) > 36


@pytest.mark.slow
def test_workers_share_a_samplings_shards_and_grade_at_once(stack, chat):
    """One request at a time for each worker, so only a second worker can release the first."""
    both = threading.Barrier(2)

    def answer(body):
        if len(chat.requests) <= 2:
            both.wait(100)
        return reply(*(rf"Try {body['seed'] + i}: \boxed{{\cot x}}" for i in range(body["n"])))

    chat.answer, stack.environment["STEPMARK_SERVERS"] = answer, chat.url
    stack.load([{"problem": name, "answer": r"\frac{\cos x}{\sin x}"} for name in "ab"])
    token = stack.json("adduser", "researcher", "--role", "researcher")["token"]
    stack.serve()
    order = {"generator_model": "m", "generator_url": chat.url, "n": SHARD_SAMPLES, "concurrency": 1}
    job = stack.request("POST", "/api/v1/projects/P/sample/", token, order)[2]["Location"]
    result = stack.eventually(lambda: stack.request("GET", job, token)[1]["result"], 240)
    assert (result["sampled"], result["correct"], both.broken) == (
        2 * SHARD_SAMPLES,
        2 * SHARD_SAMPLES,
        False,
    )
