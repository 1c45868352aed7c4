from datetime import timedelta
from statistics import correlation

import pytest
from django.db import IntegrityError, transaction

from annotation.domain.core.errors import Conflict, Forbidden, NotFound
from annotation.domain.labeling import batches, instructions, leasing, review, submitting
from annotation.domain.labeling.leasing import Why
from annotation.domain.people import team
from annotation.models import Annotation, Lease
from tests.world import sums


@pytest.fixture
def one_task(world):
    world.load(sums(1))
    return world.batch()


def test_two_tasks_go_to_two_of_three_labelers(world):
    world.load(sums(2))
    world.batch()
    first, second, third = (world.take(member) for member in (world.labeler, world.teammate, world.admin))
    assert first.task != second.task
    assert third.why is Why.HELD


def test_a_task_that_wants_two_labels_goes_to_two_people(world):
    world.load(sums(1))
    world.batch(overlap=2)
    label = world.label(world.labeler, [-1])
    assert world.take(world.labeler).why is Why.EMPTY
    lease = world.take(world.teammate)
    assert (lease.task, lease.draft) == (label.lease.task, None)
    assert world.take(world.admin).why is Why.HELD


def test_the_oldest_batch_comes_first_and_not_in_the_order_of_its_scores(world):
    world.load([row | {"score": i} for i, row in enumerate(sums(12))])
    world.batch(10)
    world.batch(2)
    served = [world.label(world.labeler).lease.task.score for _ in range(10)]
    assert sorted(served) == list(range(2, 12))
    assert abs(correlation(served, range(10))) < 0.7


@pytest.mark.usefixtures("one_task")
def test_an_expired_lease_that_nobody_took_is_still_the_labelers(world):
    lease = world.take(world.labeler)
    world.expire_leases()
    assert world.take(world.labeler) == lease
    assert world.take(world.teammate).why is Why.HELD


@pytest.mark.usefixtures("one_task")
def test_a_draft_renews_the_lease_and_an_older_one_does_not_replace_it(world):
    lease = world.take(world.labeler)
    world.expire_leases()
    leasing.save_draft(lease, {"ratings": [1, 1], "saved_at": 2})
    leasing.save_draft(lease, {"ratings": [1], "saved_at": 1})
    assert world.take(world.teammate).why is Why.HELD
    assert len(world.take(world.labeler).draft["steps"]) == 2


@pytest.mark.usefixtures("one_task")
def test_begun_work_is_handed_back_after_its_slot_is_gone_and_the_first_submit_counts(world):
    lease = world.take(world.labeler)
    leasing.save_draft(lease, {"ratings": [1]})
    world.expire_leases()
    other = world.take(world.teammate)
    assert world.take(world.labeler) == lease
    assert submitting.submit(lease, {"ratings": [-1]}).counted
    assert not submitting.submit(other, {"ratings": [-1]}).counted


@pytest.mark.usefixtures("one_task")
def test_a_task_that_everyone_let_lapse_still_gets_labelled(world):
    first = world.take(world.labeler)
    world.expire_leases()
    world.take(world.teammate)
    assert world.take(world.labeler).why is Why.HELD
    world.expire_leases()
    assert world.take(world.labeler) == first


@pytest.mark.usefixtures("one_task")
def test_a_browser_gets_a_lost_task_back_since_it_may_hold_ratings(world):
    lease = world.take(world.labeler)
    assert not leasing.take(world.labeler, keep_lost=True).lost
    world.expire_leases()
    world.label(world.teammate)
    resumed = leasing.take(world.labeler, keep_lost=True)
    assert (resumed, resumed.lost) == (lease, True)
    assert submitting.submit(resumed, {"ratings": [-1]}) == (True, False)


@pytest.mark.usefixtures("one_task")
def test_an_api_client_that_comes_back_late_moves_on_and_can_still_submit(world):
    api = world.api(world.labeler)
    lease = api.next().json()["lease"]
    world.expire_leases()
    world.take(world.teammate)
    assert api.next().status_code == 204
    assert api.submit(lease, [-1]).json() == {"counted": True}


def test_a_reported_problem_goes_only_to_others_until_the_report_is_rejected(world):
    world.load([{"problem": "broken", "steps": [step]} for step in "abc"])
    world.batch()
    report = world.label(world.labeler, [], finish_reason="bad_problem", comment="no question")
    assert world.take(world.labeler).why is Why.EMPTY
    assert world.label(world.teammate, [1]).counted
    review.reject(world.admin, report.solution, seen=report.pk)
    assert world.label(world.labeler, [1]).counted


def test_a_late_label_fills_a_free_slot_before_one_that_someone_holds(world):
    world.load(sums(1))
    world.batch(overlap=2)
    late = world.take(world.labeler)
    world.expire_leases()
    other = world.take(world.teammate)
    assert other.slot == late.slot
    assert submitting.submit(late, {"ratings": [-1]}).counted
    assert submitting.submit(other, {"ratings": [-1]}).counted


@pytest.mark.usefixtures("one_task")
def test_the_database_itself_refuses_two_labels_in_a_slot(world):
    label = world.label(world.labeler)
    label.pk, label.lease = None, None
    with pytest.raises(IntegrityError), transaction.atomic():
        label.save()


@pytest.mark.usefixtures("one_task")
def test_a_skipped_task_goes_to_someone_else_at_once_and_never_comes_back(world):
    lease = world.take(world.labeler)
    leasing.skip(lease)
    assert world.take(world.labeler).why is Why.EMPTY
    assert world.take(world.teammate).task == lease.task


def test_a_batch_for_named_labelers_goes_only_to_them(world):
    world.load(sums(2))
    world.batch(assignees=[world.teammate.user.username, world.admin.user.username])
    assert world.take(world.labeler).why is Why.EMPTY
    assert isinstance(world.take(world.teammate), Lease)


def test_closing_a_batch_stops_new_tasks_but_keeps_work_in_hand(world):
    world.load(sums(2))
    batch = world.batch()
    lease = world.take(world.labeler)
    batches.set_closed(batch, True)
    assert world.take(world.teammate).why is Why.EMPTY
    assert submitting.submit(lease, {"ratings": [-1]}).counted
    batches.set_closed(batch, False)
    assert world.take(world.teammate).task != lease.task


@pytest.mark.usefixtures("one_task")
def test_deactivating_someone_frees_their_task(world):
    lease = world.take(world.labeler)
    team.change(world.labeler, active=False)
    assert world.take(world.teammate).task == lease.task
    with pytest.raises(NotFound):
        submitting.submit(lease, {"ratings": [-1]})


@pytest.mark.usefixtures("one_task")
def test_a_correction_replaces_the_label_and_keeps_the_old_one(world):
    lease = world.label(world.labeler, [-1]).lease
    submitting.correct(lease, {"ratings": [1, -1]})
    assert list(Annotation.objects.order_by("pk").values_list("first_error", "superseded")) == [
        (0, True),
        (1, False),
    ]
    assert [len(record["label"]["steps"]) for record in world.export()] == [2]
    with pytest.raises(Conflict):
        leasing.save_draft(lease, {"ratings": [1]})


@pytest.mark.usefixtures("one_task")
def test_correcting_does_not_extend_the_time_to_correct(world):
    first = world.label(world.labeler, [-1])
    submitting.correct(first.lease, {"ratings": [1, -1]})
    Annotation.objects.filter(pk=first.pk).update(created_at=first.created_at - timedelta(hours=25))
    with pytest.raises(Forbidden, match="24 hours"):
        submitting.correct(first.lease, {"ratings": [1, 1, 1]})


def test_a_label_records_the_instructions_that_its_task_came_with(world):
    world.load(sums(2))
    world.batch()
    world.take(world.labeler)
    assert instructions.edit(world.admin, "Be strict.", based_on=0) == 1
    assert [world.label(world.labeler).instructions_version for _ in range(2)] == [0, 1]
    assert instructions.edit(world.admin, "Be strict.\r\n", based_on=1) == 1
    with pytest.raises(Conflict):
        instructions.edit(world.admin, "Be kind.", based_on=0)
