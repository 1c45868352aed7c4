"""Making gold questions, and screening with them."""

import pytest

from annotation.domain.core.errors import Forbidden
from annotation.domain.labeling import gold, leasing, standing, submitting
from annotation.domain.labeling.leasing import Why
from annotation.domain.people import team
from annotation.models import Annotation, Gold, Lease, Solution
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


@pytest.mark.usefixtures("screening")
def test_retiring_a_question_shortens_the_screening_and_only_the_last_turns_it_off(world):
    client, [first, *others] = world.client(world.admin), Gold.objects.all()
    client.post(world.url("retire-gold", first.solution_id))
    kinds = [world.label(world.labeler, RIGHT).kind for _ in range(4)]
    assert kinds == ["screening"] * 3 + ["work"]
    pages = [client.post(world.url("retire-gold", other.solution_id), follow=True) for other in others]
    assert ["Screening is now off" in page.text for page in pages] == [False, False, True]
    assert world.label(world.teammate).kind == "work"


@pytest.mark.usefixtures("screening")
def test_correcting_a_question_judges_screening_again_unless_an_admin_has_decided(world):
    for member in (world.labeler, world.teammate):
        answers = [world.label(member, ratings) for ratings in (RIGHT, RIGHT, WRONG, WRONG)]
    team.let_in(world.teammate)
    missed = world.labeler.annotations.filter(gold_agrees=False).first().solution

    def results():
        return [world.project.members.get(pk=who.pk).screening for who in (world.labeler, world.teammate)]

    gold.save(missed, [], "It is sound after all.", Gold.Use.SCREENING)
    assert results() == ["passed", "passed"]
    for answer in answers:
        gold.save(answer.solution, [0], "The first step is wrong.", Gold.Use.SCREENING)
    assert results() == ["failed", "passed"]


def test_a_solution_that_cannot_be_labelled_is_not_made_gold_or_asked(world):
    world.load(sums(1))
    [question] = world.make_gold(1, "hidden")
    Solution.objects.filter(pk=question.solution_id).update(truncated=True)
    world.batch(mode="phase-1")
    world.gold_is_next(world.labeler)
    assert world.take(world.labeler).task.gold is None
    client, url = world.client(world.admin), world.url("edit-gold", question.solution_id)
    assert "Cannot be asked" in client.get(world.url("gold")).text
    page = client.post(url, {"first_errors": [1], "explanation": "e", "use": "hidden"})
    assert ("cut off" in page.text, Gold.objects.get().first_errors) == (True, [])


def test_mending_a_gold_answer_marks_earlier_answers_again(world):
    world.load(sums(1))
    [question] = world.make_gold(1, "hidden", [0])
    world.batch()
    world.gold_is_next(world.labeler)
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
