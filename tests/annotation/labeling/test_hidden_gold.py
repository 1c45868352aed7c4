"""Hidden gold can be neither guessed nor avoided."""

import re
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db.models import F

from annotation.domain.labeling import batches, gold, leasing, review, standing, statistics, submitting
from annotation.domain.labeling.leasing import Why
from annotation.domain.labeling.review import Cause
from annotation.domain.people import team
from annotation.models import Annotation, Gold, Lease
from tests.world import sums

RIGHT, WRONG = [1, -1], [1, 1, 1]
REPORT = {"finish_reason": "bad_problem", "comment": "It has no question."}
WAYS_ROUND = {
    "skip": leasing.skip,
    "give up": lambda lease: submitting.submit(lease, {"finish_reason": "give_up", "comment": "Hard."}),
    "report": lambda lease: submitting.submit(lease, REPORT),
}


def prepare(world, tasks, questions, plan=None, **settings):
    world.load(sums(tasks))
    world.configure(**settings)
    made = world.make_gold(questions, "hidden", [1])
    world.batch(**plan or {})
    return made


def work_through(world, member, ratings=RIGHT, on_gold=None):
    """Label until nothing is handed out. Returns, for each task, whether it was gold."""
    was_gold = []
    while isinstance(lease := world.take(member), Lease):
        was_gold.append(bool(lease.task.gold_id))
        if on_gold and lease.task.gold_id:
            on_gold(lease)
        else:
            submitting.submit(lease, {"ratings": ratings})
    return was_gold


def gaps(was_gold):
    """The number of real tasks between each two gold ones."""
    return [b - a - 1 for a, b in pairwise(i for i, is_gold in enumerate(was_gold) if is_gold)]


def figures(world):
    return dict(statistics.team_figures(world.project))[world.labeler]


def test_gold_is_a_steady_share_of_what_someone_labels_however_large_the_team(world):
    for number in range(8):
        world.join(f"idle-{number}")
    prepare(world, 100, 30)
    was_gold = work_through(world, world.labeler)
    assert 7 <= sum(was_gold) <= 16
    assert any(was_gold[:10])
    assert any(was_gold[-18:])
    assert set(gaps(was_gold)) <= set(range(1, 18))
    assert len(set(gaps(was_gold))) > 3
    assert len({label.solution_id for label in world.labeler.annotations.all()}) == len(was_gold)
    assert len(world.training_data()) == 100
    assert sum(record["is_quality_control_question"] for record in world.export()) == sum(was_gold)


def test_there_is_no_gold_at_a_share_of_zero_or_for_those_who_can_see_the_answers(world):
    prepare(world, 4, 4, {"overlap": 2}, gold_percent=50)
    assert not any(work_through(world, world.researcher))
    world.gold_is_next(world.labeler)
    world.configure(gold_percent=0)
    assert not any(work_through(world, world.labeler))


@pytest.mark.parametrize("plan", [{}, {"mode": "every-step"}, {"mode": "phase-1"}, {"alternatives": True}])
def test_hidden_gold_looks_like_any_other_task(world, plan):
    world.load(sums(1))
    world.make_gold(1, "hidden", [1], start=1)
    world.batch(**plan)
    world.gold_is_next(world.labeler)
    client, api = world.client(world.labeler), world.api(world.labeler)
    seen = {}
    for _ in range(2):
        task = api.next()
        lease = Lease.objects.get(pk=task.json()["lease"])
        page = client.get(world.url("label"), headers={"HX-Request": "true"})
        receipt = api.submit(lease.pk, [1, 1, 1])
        history = client.get(f"/leases/{lease.pk}/")
        texts = (task.text, str(task.headers), page.text, receipt.text, history.text)
        # The two solutions differ only in their numbers.
        seen[bool(lease.task.gold_id)] = [
            re.sub(r"[\w-]{32,}|\d+|now|a.second.ago", "", text) for text in texts
        ]
    assert seen[True] == seen[False]


@pytest.mark.parametrize("is_gold", [True, False])
def test_gold_goes_with_its_batch_as_a_real_task_does(world, is_gold):
    prepare(world, 1, 1, gold_percent=10 if is_gold else 0)
    world.gold_is_next(world.labeler)
    lease = world.take(world.labeler)
    assert bool(lease.task.gold_id) is is_gold
    batches.set_closed(lease.task.batch, True)
    assert leasing.take(world.labeler, keep_lost=True).lost
    assert world.take(world.labeler).why is Why.EMPTY
    assert submitting.submit(lease, {"ratings": RIGHT}).counted


@pytest.mark.parametrize("is_gold", [True, False])
def test_gold_expires_as_a_real_task_does(world, is_gold):
    prepare(world, 1, 1, gold_percent=10 if is_gold else 0)
    world.gold_is_next(world.labeler)
    lease = world.take(world.labeler)
    assert world.take(world.researcher).why is Why.HELD
    world.expire_leases()
    world.label(world.researcher)
    assert world.take(world.labeler).why is Why.EMPTY
    assert not submitting.submit(lease, {"ratings": RIGHT}).counted
    assert figures(world).gold_agreed == is_gold


def test_answering_a_lapsed_gold_task_leaves_the_real_one_in_hand_held(world):
    prepare(world, 1, 1)
    world.gold_is_next(world.labeler)
    lapsed = world.take(world.labeler)
    leasing.release(world.labeler)
    assert world.take(world.labeler).slot == lapsed.slot
    submitting.submit(lapsed, {"ratings": RIGHT})
    assert world.take(world.researcher).why is Why.HELD


def test_a_pause_comes_some_tasks_after_the_wrong_answer_and_lasts_until_let_in(world):
    prepare(world, 40, 12, gold_percent=25, gold_before_pause=3)
    was_gold = work_through(world, world.labeler, WRONG)
    assert (sum(was_gold), was_gold[-1]) == (3, False)
    assert world.take(world.labeler).why is Why.PAUSED
    assert "0 of their last 3" in world.project.events.latest("pk").text
    team.let_in(world.labeler)
    work_through(world, world.labeler, RIGHT)
    assert world.take(world.labeler).why is Why.EMPTY


def test_a_long_good_record_does_not_hide_a_slump(world):
    prepare(world, 45, 45, gold_percent=50)
    answers = standing.gold_answers(world.labeler)
    while answers.count() < 30:
        world.label(world.labeler, RIGHT)
    work_through(world, world.labeler, WRONG)
    assert world.take(world.labeler).why is Why.PAUSED
    # 22 of the last 30 are under the bar, while 30 of all 38 are over it.
    assert answers.filter(gold_agrees=False).count() == 8


@pytest.mark.parametrize("way", WAYS_ROUND)
def test_passing_over_gold_brings_more_is_on_record_and_ends_in_a_pause(world, way):
    prepare(world, 30, 8, gold_before_pause=4)
    was_gold = work_through(world, world.labeler, on_gold=WAYS_ROUND[way])
    assert (sum(was_gold), was_gold[-1]) == (4, False)
    assert max(gaps(was_gold)) <= 3
    assert world.take(world.labeler).why is Why.PAUSED
    assert (figures(world).gold_passed_over, figures(world).gold_answered) == (4, 0)
    page = world.client(world.admin).get(world.url("member", world.labeler.pk))
    assert len(page.context["passed_over"]) == 4


def test_skipping_now_and_then_is_not_held_against_a_labeler(world):
    prepare(world, 8, 8, gold_percent=50, gold_before_pause=2)
    turns = iter([lambda lease: submitting.submit(lease, {"ratings": RIGHT}), leasing.skip] * 4)
    work_through(world, world.labeler, on_gold=lambda lease: next(turns)(lease))
    assert world.take(world.labeler).why is Why.EMPTY


@pytest.mark.parametrize(("gave_back", "counted"), [(leasing.skip, False), (lambda lease: None, True)])
def test_a_paused_labeler_can_finish_only_the_task_in_hand(world, gave_back, counted):
    world.load(sums(1))
    world.batch()
    lease = world.take(world.labeler)
    gave_back(lease)
    team.pause(world.labeler)
    assert submitting.submit(lease, {"ratings": RIGHT}) == (True, counted)
    assert isinstance(world.take(world.teammate), Lease) is not counted


def test_a_labeler_sees_their_gold_accuracy_as_it_stood_last_midnight(world):
    prepare(world, 1, 1)
    world.gold_is_next(world.labeler)
    answer = world.label(world.labeler, RIGHT)
    own = statistics.own_figures(world.labeler)
    assert (own.tasks, own.gold_accuracy, figures(world).gold_accuracy) == (1, None, 1)

    submitting.correct(answer.lease, {"ratings": WRONG})
    Annotation.objects.filter(pk=answer.pk).update(created_at=F("created_at") - timedelta(days=1))
    assert (statistics.own_figures(world.labeler).gold_accuracy, figures(world).gold_accuracy) == (1, 0)
    Annotation.objects.update(created_at=F("created_at") - timedelta(days=1))
    assert statistics.own_figures(world.labeler).gold_accuracy == 0


@pytest.mark.parametrize("by_hand", [False, True])
def test_correcting_a_gold_answer_lifts_the_pause_that_it_caused_and_no_other(world, by_hand):
    [question] = prepare(world, 3, 1, gold_percent=50, gold_before_pause=1)
    work_through(world, world.labeler, WRONG)
    assert world.take(world.labeler).why is Why.PAUSED
    if by_hand:
        team.pause(world.labeler)
    gold.save(question.solution, [], "It is sound after all.", Gold.Use.HIDDEN)
    assert isinstance(world.take(world.labeler), Lease) is not by_hand
    gold.save(question.solution, [0], "No, it is not.", Gold.Use.HIDDEN)
    assert world.project.members.get(paused=True) == world.labeler


def test_a_report_on_gold_reaches_review_and_a_bad_problem_is_neither_asked_nor_marked(world):
    [question] = prepare(world, 3, 1, gold_percent=50, gold_before_pause=1)
    work_through(world, world.labeler, WRONG)
    world.gold_is_next(world.teammate)
    report = world.label(world.teammate, [], **REPORT)
    assert list(review.queue(world.project, Cause.BAD_PROBLEM)) == [question.solution]
    client, url = world.client(world.admin), world.url("ruling", question.solution_id)
    assert "It has no question." in client.get(url).text
    client.post(url, {"accept": report.pk, "seen": report.pk})

    assert not review.queue(world.project, Cause.BAD_PROBLEM).exists()
    assert figures(world).gold_answered == 0
    assert not world.project.members.filter(paused=True).exists()
    newcomer = world.join("newcomer")
    world.gold_is_next(newcomer)
    assert world.take(newcomer).task.gold is None


def test_accepting_a_flag_on_gold_leaves_the_real_label_of_its_solution_in_training(world):
    world.load(sums(1, ratings=RIGHT) + sums(1, 1))
    gold.save(world.solutions()[0], [1], "Because.", Gold.Use.HIDDEN)
    world.batch()
    world.gold_is_next(world.labeler)
    flagged = world.label(world.labeler, steps=[{"flags": [0]}, {"ratings": [-1]}])
    assert list(review.queue(world.project, Cause.FLAG)) == [flagged.solution]
    review.accept(world.admin, flagged.solution, flagged.pk, seen=flagged.pk)
    assert not review.queue(world.project, Cause.FLAG).exists()
    assert [trajectory.ratings for trajectory in world.training_data()] == [(1, -1)]


@pytest.mark.parametrize(("per_batch", "percent"), [(5, 5), (1000, 50)])
def test_the_settings_still_take_the_released_count_of_questions_a_batch(world, per_batch, percent):
    client = world.client(world.admin)
    form = client.get(world.url("settings")).context["form"]
    sent = {field.name: field.value() for field in form if field.name != "gold_percent"}
    client.post(world.url("settings"), sent | {"gold_per_batch": per_batch})
    world.project.refresh_from_db()
    assert world.project.gold_percent == percent
