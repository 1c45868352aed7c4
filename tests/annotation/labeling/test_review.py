import pytest

from annotation.domain.core.errors import Conflict, Forbidden
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.labeling import batches, review, statistics, submitting
from annotation.domain.labeling.leasing import Why
from annotation.domain.labeling.review import Cause
from annotation.domain.learning import snapshots, training
from annotation.domain.people import team
from annotation.models import Annotation
from rewardmodel.core.errors import Refusal
from tests.world import sums


def waiting(world):
    return {cause: count for cause, count in review.waiting(world.project).items() if count}


@pytest.fixture
def conflict(world):
    world.load([{"problem": "6*7?", "steps": ["6*7=48"]}])
    world.batch(overlap=2)
    return world.label(world.labeler, [1]), world.label(world.teammate, [-1])


def test_a_conflict_stays_out_of_training_until_a_ruling_and_both_originals_stay(world, conflict):
    wrong, right = conflict
    assert waiting(world) == {Cause.CONFLICT: 1}
    with pytest.raises(Refusal, match="2 in unsettled conflicts"):
        world.training_data()
    review.accept(world.admin, right.solution, right.pk, seen=right.pk)
    assert waiting(world) == {}
    assert [t.ratings for t in world.training_data()] == [(-1,)]
    assert [r["label"]["finish_reason"] for r in world.export()] == ["solution", "found_error"]
    assert [r["label"]["finish_reason"] for r in world.export(resolved=True)] == ["found_error"]

    review.accept(world.admin, right.solution, wrong.pk, seen=right.pk)
    assert [t.ratings for t in world.training_data()] == [(1,)]
    assert right.solution.reviews.count() == 2


def test_overruling_and_rejecting(world, conflict):
    solution = conflict[0].solution
    review.overrule(world.admin, solution, review.latest_label(solution), {"ratings": [0]})
    assert [t.ratings for t in world.training_data()] == [(0,)]
    review.reject(world.admin, solution, review.latest_label(solution))
    assert snapshots.Supervision(world.project).left_out() == {"set aside by a ruling": 3}
    assert waiting(world) == {}


def test_a_ruling_on_labels_that_have_changed_is_refused(world, conflict):
    wrong, right = conflict
    submitting.correct(wrong.lease, {"ratings": [-1]})
    assert waiting(world) == {}
    with pytest.raises(Conflict):
        review.reject(world.admin, right.solution, seen=right.pk)


def test_a_ruling_is_final_for_the_labeler_and_holds_while_a_new_dissent_waits(world, conflict):
    wrong, right = conflict
    review.accept(world.admin, right.solution, right.pk, seen=right.pk)
    with pytest.raises(Forbidden, match="ruled"):
        submitting.correct(wrong.lease, {"ratings": [-1]})
    world.batch(within={}, again=True)
    dissent = world.label(world.researcher, [1])
    assert waiting(world) == {Cause.CONFLICT: 1}
    assert [t.ratings for t in world.training_data()] == [(-1,)]
    assert [r["label"]["finish_reason"] for r in world.export(resolved=True)] == ["found_error"]
    review.accept(world.admin, right.solution, dissent.pk, seen=dissent.pk)
    assert (waiting(world), [t.ratings for t in world.training_data()]) == ({}, [(1,)])


def test_a_label_that_a_reviewer_accepted_outlasts_its_labelers_exclusion(world, conflict):
    right = conflict[1]
    review.accept(world.admin, right.solution, right.pk, seen=right.pk)
    team.exclude_labels(world.teammate, True)
    assert [t.ratings for t in world.training_data()] == [(-1,)]
    assert (len(world.export(resolved=True)), batches.pool(world.project).count()) == (1, 0)


@pytest.mark.parametrize("mode", ["phase-2", "phase-1"])
def test_solutions_that_only_an_excluded_labeler_labelled_return_to_the_pool(world, mode):
    world.load(sums(3))
    world.batch(1, overlap=2)
    world.batch(2, mode=mode)
    world.label(world.teammate)
    world.label(world.labeler)
    alone = world.label(world.labeler, steps=[{"ratings": [-1]}]).lease.task.solution
    world.label(world.teammate)
    team.exclude_labels(world.labeler, True)
    assert list(batches.pool(world.project)) == [alone]
    team.exclude_labels(world.labeler, False)
    assert not batches.pool(world.project).exists()
    team.exclude_labels(world.labeler, True)
    assert world.batch().tasks.get().solution == alone
    assert not batches.pool(world.project).exists()


def test_a_label_is_new_until_a_model_has_learnt_it_however_it_came_to_count(world, conflict):
    right = conflict[1]
    world.load(sums(1, ratings=[-1]) + sums(1, 1))
    world.batch()
    excluded = world.label(world.researcher)
    team.exclude_labels(world.researcher, True)
    snapshot = snapshots.freeze(Attempt(world.start("train", "model")), snapshots.Supervision(world.project))
    world.project.model_versions.create(snapshot=snapshot)
    assert not training.new_labels(world.project).exists()
    review.accept(world.admin, right.solution, right.pk, seen=right.pk)
    assert list(training.new_labels(world.project)) == [right]
    team.exclude_labels(world.researcher, False)
    assert set(training.new_labels(world.project)) == {right, excluded}


def test_excluding_one_side_settles_a_conflict(world, conflict):
    team.exclude_labels(world.labeler, True)
    assert (waiting(world), [t.ratings for t in world.training_data()]) == ({}, [(-1,)])


def test_positive_against_neutral_is_no_conflict_and_is_learned_once(world):
    world.load(sums(1))
    batch = world.batch(overlap=2)
    world.label(world.labeler, [1, -1])
    world.label(world.teammate, [0, -1])
    assert (waiting(world), len(world.training_data())) == ({}, 1)
    found = statistics.batch_agreement(batch)
    assert (found.first_error, found.alpha) == (1, pytest.approx(0.4))


def test_every_step_labels_conflict_on_later_steps_too(world):
    world.load(sums(1))
    batch = world.batch(overlap=2, mode="every-step")
    world.label(world.labeler, [-1, 1, 1])
    world.label(world.teammate, [-1, 1, -1])
    assert waiting(world) == {Cause.CONFLICT: 1}
    found = statistics.batch_agreement(batch)
    assert (found.first_error, found.without_conflict) == (1, 0)


def test_a_label_that_stopped_at_the_first_error_says_nothing_about_later_steps(world):
    world.load(sums(1, ratings=[-1, 1, -1]) + sums(1, ratings=[-1], labeler="another"))
    assert (Annotation.objects.count(), waiting(world)) == (2, {})


def test_a_flag_waits_until_it_is_ruled_on(world):
    world.load(sums(1))
    world.batch()
    label = world.label(world.labeler, steps=[{"flags": [0], "note": "unclear <b>"}, {"ratings": [-1]}])
    assert waiting(world) == {Cause.FLAG: 1}
    client, url = world.client(world.admin), world.url("ruling", label.solution_id)
    assert "unclear &lt;b&gt;" in client.get(url).text
    client.post(url, {"accept": label.pk, "seen": label.pk})
    assert waiting(world) == {}


def test_agreeing_that_a_problem_is_bad_takes_it_out_of_the_queue_the_pool_and_training(world):
    world.load([{"problem": "broken", "steps": [step]} for step in "abcd"])
    world.batch(3)
    world.label(world.teammate, [1])
    report = world.label(world.labeler, [], finish_reason="bad_problem", comment="no question")
    assert waiting(world) == {Cause.BAD_PROBLEM: 1}
    review.accept(world.admin, report.solution, report.pk, seen=report.pk)
    assert world.take(world.labeler).why is Why.EMPTY
    assert not batches.pool(world.project).exists()
    assert snapshots.Supervision(world.project).left_out() == {"on bad problems": 2}
    review.reject(world.admin, report.solution, seen=report.pk)
    assert (batches.pool(world.project).count(), len(world.training_data())) == (1, 1)


def test_labels_that_the_model_strongly_disputes_are_listed_strongest_first(world):
    scores = ([0.96, 0.5, 0.5], [0.6, 0.5, 0.5], [0.999, 0.5, 0.5])
    world.load([row | {"step_scores": s} for row, s in zip(sums(3), scores, strict=True)])
    world.load(sums(1, 9, step_scores=[0.02, 1, 1], ratings=[1, 1, 1]))
    world.batch()
    for _ in range(3):
        world.label(world.labeler, [-1])
    solutions = world.solutions()
    assert list(review.queue(world.project, Cause.DISPUTE)) == [solutions[2], solutions[3], solutions[0]]
    assert len(world.training_data()) == Annotation.objects.count() == 4


def test_a_note_that_was_typed_before_overruling_is_kept(world, conflict):
    right, client = conflict[1], world.client(world.admin)
    ruling = world.url("ruling", right.solution_id) + "?cause=conflicts"
    overrule = client.post(ruling, {"overrule": "on", "seen": right.pk, "note": "Both missed it."}).url
    assert overrule == world.url("overrule", right.solution_id, right.pk) + "?cause=conflicts"
    assert all("Both missed it." in client.get(page).text for page in (overrule, ruling))
    client.post(overrule, {"answer": '{"ratings": [0], "comment": "It adds nothing."}'})
    assert right.solution.reviews.get().note == "Both missed it. It adds nothing."
    assert client.get(ruling).context["form"]["note"].value() is None
