"""The policy, one tick at a time, and the check that a new model has to pass."""

import pytest

from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches, leasing
from annotation.domain.learning import promotion, registry
from annotation.domain.loop import automation, batch_history, loop_policy
from annotation.domain.loop.loop_policy import Policy
from annotation.models import Job, Lease
from tests.world import problems, sums


def tick(world):
    """The kinds of job that wait after it."""
    automation.tick()
    world.project.refresh_from_db()
    return list(job_queue.running(world.project).values_list("kind", flat=True))


def label(world, count, **more):
    for _ in range(count):
        world.label(world.labeler, [1, -1], **more)


@pytest.fixture
def start(world):
    def start(**policy):
        # The loop trains as the newest PRM was trained.
        world.load(sums(1, 500, ratings=[-1]))
        world.train()
        world.load(sums(30))
        loop_policy.start_loop(world.project, Policy(**{"size": 5, **policy}))
        assert tick(world) == ["batch"]
        world.run_queued()

    return start


def test_a_batch_that_is_nearly_done_starts_one_retrain_and_labelers_get_more_meanwhile(world, start):
    start()
    label(world, 3)
    assert tick(world) == []
    label(world, 1)
    assert tick(world) == ["retrain"]
    retrain = job_queue.claim(Job.objects.get(kind="retrain").pk)
    assert tick(world) == tick(world) == ["retrain", "batch"]
    world.run_queued()
    assert (tick(world), world.project.batches.get().tasks.count()) == (["retrain"], 10)
    job_queue.retry(retrain, "It is this test's turn")
    assert world.run_queued()[0]["generation"] == 2


def test_top_ups_at_most_double_a_batch(world, start):
    start()
    label(world, 4)
    assert tick(world) == ["retrain"]
    retrain = job_queue.claim(Job.objects.get(kind="retrain").pk)
    for _ in range(5):
        while isinstance(world.take(world.labeler), Lease):
            label(world, 1)
        tick(world)
        world.run_queued()
    assert world.project.batches.get().tasks.count() == 10
    job_queue.retry(retrain, "It is this test's turn")
    assert world.run_queued()[0]["size"] == 5


def test_retraining_after_so_many_labels_or_only_by_hand(world, start):
    start(retrain="labels", new_labels=2)
    label(world, 1)
    assert tick(world) == []
    label(world, 1)
    assert tick(world) == ["train"]
    world.run_queued()
    loop_policy.start_loop(world.project, Policy(size=5, retrain="manual"))
    while isinstance(world.take(world.labeler), Lease):
        label(world, 1)
    assert tick(world) == ["batch"]


@pytest.mark.parametrize(
    ("policy", "labels", "note"),
    [({"generations": 2}, 10, "batch 2"), ({"label_budget": 7}, 7, "budget of 7")],
)
def test_the_loop_stops_at_its_limit_with_a_model_of_all_the_labels(world, start, policy, labels, note):
    start(**policy)
    for _ in range(5):
        while isinstance(world.take(world.labeler), Lease):
            label(world, 1)
        tick(world)
        world.run_queued()
    assert (world.project.loop_since, note in world.project.loop_note) == (None, True)
    assert world.project.promoted_model.snapshot.counts["train"] - 1 == world.project.slots.count() == labels


def test_a_low_pool_is_sampled_once_and_a_failure_stops_the_loop(world, chat):
    world.load(problems(2))
    world.sample(chat, n=1)
    assert world.api(world.researcher).post("loop", size=50, samples=2, base_model="tiny").json()["on"]
    assert (tick(world), world.run_queued()[0]["sampled"], tick(world)) == (["sample"], 4, ["batch"])
    job_queue.fail(job_queue.claim(Job.objects.latest("pk").pk), "The disk is full.")
    assert (tick(world), world.project.loop_since) == ([], None)
    assert "The disk is full." in world.client(world.researcher).get(world.url("loop")).text


def test_a_generation_counts_its_errors_and_the_picks_that_fooled_the_selector(world):
    world.load(sums(1, step_scores=[0.9, 0.8, 0.9]) + sums(2, 1, step_scores=[0.9, 0.4, 0.9]))
    world.batch()
    for _ in range(3):
        clean = world.take(world.labeler).task.solution == world.solutions()[2]
        world.label(world.labeler, [1, 1, 1] if clean else [1, -1], total_time=80_000)
    [row] = batch_history.generations(world.project)
    assert (row.spent, row.errors, row.errors_an_hour, row.fooled) == (3, 2, 30, pytest.approx(1 / 3))


def test_a_new_model_takes_over_only_if_it_is_no_worse_and_the_selector_is_not_pinned(world):
    world.load(sums(6, ratings=[1, -1]))
    first, unchecked = world.train(), world.train()
    assert (first.verdict["promoted"], unchecked.verdict["unchecked"]) == (True, True)
    world.load(sums(promotion.ENOUGH_SOLUTIONS, 6, ratings=[1, -1]), split="validation")
    better, worse = world.train(epochs=8), world.train()
    assert (world.project.promoted_model, worse.verdict["promoted"]) == (better, False)
    assert "on 50 validation solutions" in worse.verdict["reason"]
    registry.promote(first)
    world.client(world.researcher).post(world.url("pin"))
    assert "pinned" in world.train(epochs=8).verdict["reason"]
    assert world.project.promoted_model == first


def test_a_task_that_everyone_has_skipped_does_not_hold_the_loop_up(world, start):
    start(size=1)
    leasing.skip(world.take(world.labeler))
    assert tick(world) == []
    leasing.skip(world.take(world.teammate))
    assert tick(world) == ["batch"]


def test_starting_the_loop_again_over_the_api_keeps_the_rest_of_its_policy(world):
    api = world.api(world.researcher)
    api.post("loop", size=7, label_budget=70)
    policy = api.post("loop", generations=None).json()["policy"]
    assert (policy["size"], policy["label_budget"], policy["generations"]) == (7, 70, None)


def test_a_top_up_adds_nothing_to_a_batch_that_was_closed_meanwhile_and_says_so(world):
    world.load(sums(9))
    batch = world.batch(2)
    batches.set_closed(batch, True)
    assert world.run("batch", size=3, top_up=batch.pk) == {"generation": 1, "added": 0}
    assert (batch.tasks.count(), "was closed" in Job.objects.last().idle_reason) == (2, True)


def test_an_overlap_above_the_number_of_labelers_does_not_hold_the_loop_up_in_silence(world):
    world.load(sums(9))
    loop_policy.start_loop(world.project, Policy(size=1, overlap=3, retrain="manual"))
    tick(world)
    world.run_queued()
    assert "no labeler is left to give" in world.client(world.researcher).get(world.url("loop")).text
    for member in (world.labeler, world.teammate):
        world.label(member)
    assert tick(world) == ["batch"]


def test_saving_the_policy_leaves_a_stopped_loop_stopped(world):
    client = world.client(world.researcher)
    client.post(world.url("loop"), {"size": 7, "save": ""})
    world.project.refresh_from_db()
    assert (world.project.policy["size"], world.project.loop_since) == (7, None)
    client.post(world.url("loop"), {"size": 7})
    world.project.refresh_from_db()
    assert world.project.loop_since


def test_the_learning_curve_forecasts_the_next_batch_from_models_on_one_base(world):
    world.load(sums(3))
    world.batch()
    loop_policy.save_policy(world.project, Policy(size=1200))
    for base, size, auc in (
        ("other", 50, 0.99),
        ("b", 100, 0.8),
        ("b", 200, 1 - 2 / 200**0.5),
        ("b", 400, 0.9),
    ):
        metrics = {"train_solutions": size, "auc": auc, "baseline_auc": 0.6}
        world.project.model_versions.create(base=base, metrics=metrics)
    page = world.client(world.researcher).get(world.url("loop")).text
    assert "Another 1,200 labelled solutions are likely to add <b>0.050</b>" in page
