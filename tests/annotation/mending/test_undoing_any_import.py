"""Any file into any project, and out again. Rows come from a small stock, so that files overlap often."""

import random
from contextlib import suppress

import pytest

from annotation.domain.corpus import corrections
from annotation.domain.labeling import gold, review
from annotation.domain.labeling.batches import NothingToPick
from annotation.models import Annotation, Gold, Lease, Solution
from rewardmodel.core.records import Grade

pytestmark = pytest.mark.slow

SEEDS = range(6)
SOMETIMES = {
    "correct": [True, False],
    "ratings": [[1, 1], [1, -1], [-1]],
    "labeler": ["ann", "bob"],
    "step_scores": [[0.9, 0.8], [0.5, 0.1]],
    "generator": ["small", "large"],
    "level": [1, 2],
    "group": ["a", "b"],
}


def plain_rows(chance):
    rows, answers = [], {n: chance.choice([None, str(n + 1), str(n + 1), "0"]) for n in range(3)}
    for n in (chance.randrange(3) for _ in range(chance.randint(1, 7))):
        row = {"problem": f"What is {n} + 1?", "answer": answers[n]}
        if chance.random() < 0.15:
            rows.append(row | {"solution": "Count on.", "subject": "sums"})
            continue
        row["steps"] = ["Add one.", f"The answer is {chance.choice([n + 1, 0])}."]
        rows.append(
            row | {key: chance.choice(values) for key, values in SOMETIMES.items() if chance.random() < 0.55}
        )
    return rows


def conversation(n, **more):
    messages = [{"role": "user", "content": f"Book seat {n}."}, {"role": "assistant", "content": "No."}]
    return {"messages": messages, "ratings": [-1], **more}


def work_on(world, chance):
    """Do some of what a team does between imports."""
    with suppress(NothingToPick):
        world.batch(2, strategy=chance.choice(["uniform", "convincing-wrong"]))
    if chance.random() < 0.6 and isinstance(world.take(world.labeler), Lease):
        world.label(world.labeler, [-1])
    for solution in chance.sample(world.solutions(), min(2, len(world.solutions()))):
        act = chance.randrange(5)
        if act == 0:
            gold.save(solution, [], "Because.", Gold.Use.HIDDEN)
        elif act == 1:
            corrections.set_grade(solution, Grade.WRONG)
        elif act == 2:
            corrections.set_answer(solution.problem, "0")
        elif label := review.reviewable(world.project).filter(solution=solution).first():
            review.accept(world.admin, solution, label.pk, review.latest_label(solution))
    world.run_queued()


def import_something(world, elsewhere, chance):
    kind = chance.choice(["plain", "plain", "mapped", "mapped", "prm800k", "native", "agent"])
    options = {
        "labels_by": chance.choice(["human", "human", "judge", "simulated"]),
        "replace_labels": chance.random() < 0.5,
    }
    rows = plain_rows(chance)
    if kind == "mapped":
        rows = [{"task": row.pop("problem"), **row} for row in rows]
        options["map"] = ["task=problem", *(["group=group"] if any("group" in row for row in rows) else [])]
    elif kind == "agent":
        rows = [conversation(chance.randrange(2), tags=[[chance.choice(["rude", "slow"])]]) for _ in rows]
    elif kind != "plain":
        elsewhere.load(
            [*rows, {"problem": "What is 0 + 1?", "steps": ["Add one.", "No."], "ratings": [1, -1]}]
        )
        work_on(elsewhere, chance)
        rows = elsewhere.export(kind)
    return world.load(rows, chance.choice(["train", "train", "train", "test"]), **options)


@pytest.mark.parametrize("seed", SEEDS)
def test_after_an_undo_every_export_and_count_is_as_before(world, elsewhere, state, undo, seed):
    chance = random.Random(seed)
    world.configure(gold_percent=0)
    for _ in range(3):
        before, again = state(), chance.getstate()
        first = import_something(world, elsewhere, chance)
        undo(first)
        assert state() == before

        chance.setstate(again)
        import_something(world, elsewhere, chance)
        work_on(world, chance)


@pytest.mark.parametrize("seed", SEEDS)
def test_imports_undone_in_any_order_leave_the_project_as_it_was(world, elsewhere, state, undo, seed):
    chance = random.Random(f"order {seed}")
    world.load(plain_rows(chance))
    before = state()
    reports = [import_something(world, elsewhere, chance) for _ in range(3)]
    for report in chance.sample(reports, 3):
        undo(report)
        world.run_queued()
    assert state() == before


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_the_earlier_of_two_imports_leaves_the_rows_of_the_later(world, elsewhere, undo, seed):
    def contents(where):
        solutions = [
            (s.problem.text, s.steps, s.generator, s.duplicate_of_id is None) for s in where.solutions()
        ]
        labels = Annotation.objects.of(where.project).values_list(
            "solution__problem__text", "solution__steps", "document"
        )
        assert not Annotation.objects.filter(solution__duplicate_of__isnull=False).exists()
        return sorted(s[:3] for s in solutions), sum(s[3] for s in solutions), sorted(labels)

    chance = random.Random(f"two {seed}")
    earlier, later = plain_rows(chance), plain_rows(chance)
    first = world.load(earlier)
    # One more problem, so that it is never the same file again.
    for where in (world, elsewhere):
        where.load([*later, {"problem": "What is new?"}])
    undo(first)
    assert contents(world) == contents(elsewhere)


@pytest.mark.parametrize("work", ["keep", "delete"])
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_peoples_work_goes_only_as_chosen_and_as_said(world, elsewhere, undo, seed, work):
    def made_here():
        return Annotation.objects.of(world.project).filter(member__isnull=False).count()

    chance, reports = random.Random(f"work {seed}"), []
    for _ in range(3):
        reports.append(import_something(world, elsewhere, chance))
        work_on(world, chance)
    for report in chance.sample(reports, 3):
        before, said = made_here(), undo(report, work=work)["work_deleted"]
        assert made_here() == before - said.get("labels made here", 0)
        assert work == "delete" or not said
        assert world.client(world.labeler).get(world.url("label")).status_code == 200
    # What is left is what was kept, such as a label that a reviewer accepted, and it can be undone too.
    while kept := world.project.imports.order_by("pk").first():
        assert kept.name.startswith("Kept from")
        undo({"import": kept.pk}, work="delete")
    assert not Solution.objects.filter(project=world.project).exists()
