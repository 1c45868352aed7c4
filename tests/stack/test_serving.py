"""The server under many labelers, and its processes under signals."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.world import sums

LABELERS = 16 if os.environ.get("DATABASE_URL") else 8
ADD_LABELERS = """
from annotation.domain.people import tokens
project = Project.objects.get()
for i in range({}):
    user = User.objects.create_user(f"labeler-{{i}}")
    project.members.create(user=user, role="labeler")
    print(tokens.new(user))
"""
START_BATCH = """
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.loop.batch_selection import start
member = Membership(project=Project.objects.get(), user=User.objects.create_user("r"))
start(member, BatchPlan(size=1, strategy="uniform"))
"""
START_TRAINING = """
from annotation.domain.loop.retraining import BatchPlan, Recipe, start
start(Project.objects.get(), Recipe(base_model="tiny", epochs={}), BatchPlan(size=1), None)
"""


@pytest.mark.slow
def test_many_labelers_at_once_get_no_slot_twice_and_no_error(stack):
    stack.load(sums(150))
    stack.json("batch", "--size", 150, "--overlap", 2)
    tokens = stack.python(ADD_LABELERS.format(LABELERS)).split()
    stack.serve()

    def label_until_done(token):
        problems = []
        while True:
            status, task, headers = stack.request("POST", "/api/v1/projects/P/next/", token)
            if status == 204 and "Retry-After" not in headers:
                return problems
            if status == 204:
                time.sleep(0.05)
                continue
            assert status == 200
            receipt = stack.request(
                "POST", f"/api/v1/leases/{task['lease']}/submit/", token, {"ratings": [1, -1]}
            )
            assert receipt[:2] == (201, {"counted": True})
            problems.append(task["problem"])

    with ThreadPoolExecutor(LABELERS) as threads:
        done = list(threads.map(label_until_done, tokens))
    assert Counter(problem for problems in done for problem in problems) == {
        row["problem"]: 2 for row in sums(150)
    }
    shares = [len(problems) for problems in done]
    assert [len(set(problems)) for problems in done] == shares, "A labeler got a problem twice."
    assert min(shares) > 0, f"A labeler got no turn: {shares}"
    assert stack.json("status")["annotations"] == 300


@pytest.mark.slow
def test_one_labelers_simultaneous_requests_get_one_task_and_store_one_label(stack):
    stack.load(sums(10))
    stack.json("batch", "--size", 10)
    [token] = stack.python(ADD_LABELERS.format(1)).split()
    stack.serve()
    with ThreadPoolExecutor(8) as threads:
        tasks = threads.map(lambda _: stack.request("POST", "/api/v1/projects/P/next/", token)[1], range(8))
        [lease] = {task["lease"] for task in tasks}
        submit = ("POST", f"/api/v1/leases/{lease}/submit/", token, {"ratings": [-1]})
        assert Counter(threads.map(lambda _: stack.request(*submit)[0], range(8))) == {201: 1, 200: 7}


def job(stack, field):
    return stack.python(f"print(Job.objects.get(kind='retrain').{field})").strip()


def training_process(stack):
    def find():
        try:
            return next((process for process in stack.processes() if "runjob" in process.cmdline()), None)
        except psutil.Error:
            return None

    return stack.eventually(find)


@pytest.fixture
def training(stack):
    """A job that will train for as long as any test waits."""
    stack.load(sums(4, ratings=[1, -1]) + sums(2, 4))
    stack.serve()
    stack.python(START_TRAINING.format(10**6))
    return training_process(stack)


@pytest.mark.slow
@pytest.mark.one_stack
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_server_leaves_no_process_behind(stack, training, how):
    assert len(stack.processes()) >= 3
    assert stack.stop(how) == (0 if how == signal.SIGINT else -how)


@pytest.mark.slow
def test_labeling_and_other_jobs_go_on_during_training_and_cancelling_ends_its_process(stack, training):
    stack.python(START_BATCH)
    [token] = stack.python(ADD_LABELERS.format(1)).split()
    task = stack.eventually(lambda: stack.request("POST", "/api/v1/projects/P/next/", token)[1])
    assert (
        stack.request("POST", f"/api/v1/leases/{task['lease']}/submit/", token, {"ratings": [-1]})[0] == 201
    )
    assert job(stack, "state") == "running"
    stack.python(
        "from annotation.domain.jobs import job_queue; job_queue.cancel(Job.objects.get(kind='retrain'))"
    )
    stack.eventually(lambda: not training.is_running())
    assert (job(stack, "state"), stack.json("status")["models"]) == ("cancelled", 0)


@pytest.mark.slow
@pytest.mark.one_stack
def test_a_job_whose_own_process_is_killed_again_and_again_fails_with_the_likely_cause(stack, training):
    for _ in range(3):
        process = training_process(stack)
        process.kill()
        process.wait()
    assert "3 times. The usual cause is too little memory" in stack.eventually(lambda: job(stack, "error"))
