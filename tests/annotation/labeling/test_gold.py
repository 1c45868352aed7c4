import re
from datetime import timedelta

import pytest
from django.db.models import F

from annotation.domain.core.errors import Forbidden
from annotation.domain.labeling import gold, leasing, standing, statistics, submitting
from annotation.domain.labeling.leasing import Why
from annotation.domain.people import team
from annotation.models import Annotation, Gold, Lease
from rewardmodel.core.errors import Refusal
from tests.world import sums

RIGHT, WRONG = [1, -1], [1, 1, 1]


def work_through(world, member, ratings=RIGHT):
    labels = []
    while isinstance(world.take(member), Lease):
        labels.append(world.label(member, ratings))
    return labels


@pytest.fixture
def screening(world):
    world.load(sums(3))
    world.configure(screening_size=4)
    world.make_gold(4, "screening", [1])
    world.batch()


def test_screening_waits_until_there_are_enough_questions(world):
    world.load(sums(1))
    world.make_gold(29, "screening")
    world.batch()
    assert not standing.must_screen(world.labeler)
    world.make_gold(1, "screening", start=2000)
    assert standing.must_screen(world.labeler)


@pytest.mark.usefixtures("screening")
def test_three_of_four_passes_and_real_work_follows(world):
    for ratings in (RIGHT, WRONG, [0, -1], RIGHT):
        assert world.label(world.labeler, ratings).kind == "screening"
    assert world.label(world.labeler).kind == "work"
    flags = [(r["generation"], r["is_initial_screening_question"]) for r in world.export()]
    assert flags == [(-1, True)] * 4 + [(1, False)]
    assert len(world.training_data()) == 1


@pytest.mark.usefixtures("screening")
def test_two_of_four_fails_until_an_admin_lets_them_in(world):
    for ratings in (RIGHT, WRONG, RIGHT):
        world.label(world.labeler, ratings)
    assert "Because." not in world.client(world.labeler).get(world.url("my-work")).text
    world.label(world.labeler, [], finish_reason="give_up", comment="hard")
    assert world.take(world.labeler).why is Why.FAILED_SCREENING
    assert "Because." in world.client(world.labeler).get(world.url("my-work")).text
    team.let_in(world.labeler)
    assert world.label(world.labeler).kind == "work"


@pytest.mark.usefixtures("screening")
def test_screening_cannot_be_skipped_or_corrected_and_spares_researchers(world):
    with pytest.raises(Refusal, match="cannot be skipped"):
        leasing.skip(world.take(world.labeler))
    with pytest.raises(Forbidden, match="final"):
        submitting.correct(world.label(world.labeler, WRONG).lease, {"ratings": RIGHT})
    assert world.label(world.researcher).kind == "work"


def test_each_generation_gives_each_labeler_its_gold_spread_out_and_never_twice(world):
    world.load(sums(40))
    world.configure(gold_per_batch=4)
    world.make_gold(10, "hidden", [1])
    for _ in range(2):
        world.batch(20, overlap=2)
    for member in (world.labeler, world.teammate):
        labels = work_through(world, member)
        assert len({label.solution_id for label in labels}) == len(labels) == 48
        for generation in (1, 2):
            kinds = [label.kind for label in labels if label.generation == generation]
            real_before = [kinds[:i].count("work") for i, kind in enumerate(kinds) if kind == "gold"]
            assert [count // 5 for count in real_before] == [0, 1, 2, 3]
    assert len(world.training_data()) == 40
    assert sum(record["is_quality_control_question"] for record in world.export()) == 16


@pytest.mark.parametrize("plan", [{}, {"mode": "every-step"}, {"mode": "phase-1"}, {"alternatives": True}])
def test_hidden_gold_looks_like_any_other_task(world, plan):
    world.load(sums(1))
    world.make_gold(1, "hidden", [1], start=1)
    world.batch(**plan)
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


def test_a_labeler_below_the_bar_is_paused_until_let_in(world):
    world.load(sums(20))
    world.configure(gold_per_batch=20, gold_before_pause=3)
    world.make_gold(8, "hidden", [1])
    world.batch()
    labels = work_through(world, world.labeler, WRONG)
    assert [label.gold_agrees for label in labels if label.kind == "gold"] == [False] * 3
    assert world.take(world.labeler).why is Why.PAUSED
    team.let_in(world.labeler)
    work_through(world, world.labeler, RIGHT)
    assert world.take(world.labeler).why is Why.EMPTY


def test_a_long_good_record_does_not_hide_a_slump(world):
    world.load(sums(45))
    world.configure(gold_per_batch=45)
    world.make_gold(45, "hidden", [1])
    world.batch(45)
    answers = standing.gold_answers(world.labeler)
    while answers.count() < 30:
        world.label(world.labeler, RIGHT)
    work_through(world, world.labeler, WRONG)
    assert world.take(world.labeler).why is Why.PAUSED
    # 22 of the last 30 are under the bar, while 30 of all 38 are over it.
    assert answers.filter(gold_agrees=False).count() == 8


def test_a_labeler_sees_their_gold_accuracy_only_the_next_day(world):
    world.load(sums(1))
    world.make_gold(1, "hidden", [1])
    world.batch()
    work_through(world, world.labeler)
    assert (
        statistics.own_figures(world.labeler).tasks,
        statistics.own_figures(world.labeler).gold_accuracy,
    ) == (2, None)
    assert dict(statistics.team_figures(world.project))[world.labeler].gold_accuracy == 1
    Annotation.objects.update(created_at=F("created_at") - timedelta(days=1))
    assert statistics.own_figures(world.labeler).gold_accuracy == 1


def test_mending_a_gold_answer_marks_earlier_answers_again(world):
    world.load(sums(1))
    [question] = world.make_gold(1, "hidden", [0])
    world.batch()
    answer = world.label(world.labeler, RIGHT)
    assert answer.gold_agrees is False
    gold.save(question.solution, [0, 1], "Either will do.", Gold.Use.HIDDEN)
    assert Annotation.objects.get().gold_agrees is True


def test_a_solution_made_gold_is_no_ordinary_task_and_a_retired_one_is_not_asked(world):
    world.load(sums(2))
    world.batch()
    solution = world.solutions()[0]
    page = world.client(world.admin).post(
        world.url("edit-gold", solution.pk), {"first_errors": [1], "explanation": "e", "use": "hidden"}
    )
    assert page.status_code == 302
    gold.retire(Gold.objects.get(first_errors=[1]))
    assert [label.solution for label in work_through(world, world.labeler)] == world.solutions()[1:]


@pytest.mark.parametrize("answer", [{}, {"no_error": "on", "first_errors": [0]}, {"first_errors": [3]}])
def test_a_gold_question_needs_one_clear_answer(world, answer):
    world.load(sums(1))
    url = world.url("edit-gold", world.solutions()[0].pk)
    page = world.client(world.admin).post(url, {"explanation": "typed", "use": "hidden", **answer})
    assert ('role="alert"' in page.text, "typed" in page.text, Gold.objects.exists()) == (True, True, False)
