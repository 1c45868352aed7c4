"""A step that is flagged and not rated may be wrong, so its label does not find the solution clean."""

from importlib import import_module

import pytest
from django.apps import apps

from annotation.domain.corpus import annotations
from annotation.domain.generation import method_agreement
from annotation.domain.labeling import standing
from annotation.domain.loop import studying
from annotation.models import Annotation
from annotation.templatetags.display import verdict
from rewardmodel.core.records import Mode
from rewardmodel.labels.agreement import agreement, agrees_with_gold
from rewardmodel.labels.submissions import Offer, Submission
from tests.world import sums

GOOD, BAD, FLAG = {"ratings": [1]}, {"ratings": [-1]}, {"flags": [0]}
UNSURE = [GOOD, FLAG, GOOD]


def label(*steps):
    return Offer(Mode.PHASE_2, [list("abc")]).label(Submission(steps=list(steps)))


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ({"steps": UNSURE}, "No verdict"),
        ({"steps": [GOOD, GOOD | FLAG, GOOD]}, "No error"),
        ({"steps": [FLAG, BAD]}, "Error at step 2"),
        ({"steps": [GOOD], "finish_reason": "give_up", "comment": "Hard."}, "Gave up"),
    ],
)
def test_the_page_the_export_and_the_migration_agree_on_what_is_a_verdict(world, answer, shown):
    world.load(sums(1))
    world.batch()
    made = world.label(world.labeler, **answer)
    assert verdict(made) == shown
    assert len(world.export("processbench")) == made.has_verdict == ("rror" in shown)
    Annotation.objects.update(has_verdict=True)
    import_module("annotation.migrations.0006_verdicts_and_tuning").mark_labels_without_a_verdict(apps, None)
    assert Annotation.objects.get().has_verdict == made.has_verdict


def test_a_flag_on_a_candidate_that_the_path_passes_over_leaves_the_verdict():
    offer = Offer(Mode.PHASE_1, [["a"], ["b"]])
    assert offer.label(Submission(steps=[{"ratings": [None, 1], "flags": [0]}])).has_verdict


def test_the_rated_steps_still_teach_and_a_label_of_flags_alone_is_left_out(world):
    world.load(sums(2))
    world.batch()
    world.label(world.labeler, steps=UNSURE)
    world.label(world.labeler, steps=[FLAG] * 3)
    assert [example.ratings for example in world.training_data()] == [(1, None, 1)]
    assert world.project.snapshots.get().counts["left_out"] == {"with flags and no rating": 1}


@pytest.mark.parametrize("ratings", [(1, -1), (1, 1, 1)])
def test_a_label_with_a_verdict_speaks_for_the_solution_and_there_is_no_conflict(world, ratings):
    world.load(sums(1))
    world.batch(overlap=2)
    labels = [world.label(world.labeler, steps=UNSURE), world.label(world.teammate, ratings)]
    assert [example.ratings for example in world.training_data()] == [ratings]
    assert agreement([[(made.label, Mode.PHASE_2) for made in labels]]).pairs == 0


def test_neither_a_study_nor_a_machines_agreement_takes_a_flag_for_clean(world):
    world.load(sums(3, step_scores=[0.9] * 3))
    world.batch(strategy="uniform")
    made = [world.label(world.labeler, steps=steps) for steps in (UNSURE, [GOOD, BAD | FLAG], [GOOD, BAD])]
    assert studying._truths(annotations.settled(world.project)) == {made[2].solution_id: [1, -1]}
    world.run("autolabel", method="teacher", teacher="imported")
    [row] = method_agreement.against_people(world.project)
    assert (row["compared"], row["same"]) == (2, 0)


@pytest.mark.parametrize(("errors", "agrees"), [([], None), ([1], None), ([2], False)])
def test_a_flag_is_not_the_gold_answer_and_excuses_no_error_elsewhere(errors, agrees):
    assert agrees_with_gold(label(*UNSURE), list("abc"), errors) is agrees


def test_flagging_a_gold_task_stands_in_the_labelers_record(world):
    world.load(sums(6))
    world.configure(gold_percent=50)
    world.make_gold(1, "hidden")
    world.batch()
    while not world.label(world.labeler, steps=UNSURE).lease.task.gold_id:
        pass
    assert (standing.gold_answers(world.labeler).count(), standing.passed_over(world.project).count()) == (
        0,
        1,
    )
