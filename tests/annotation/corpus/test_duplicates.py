from annotation.domain.corpus import corpus
from annotation.domain.labeling import batches
from annotation.models import Problem

STEPS = {"problem": "p", "steps": ["one", "two"]}
TEXT = {"problem": "p", "completion": "one\ntwo"}


def originals(world):
    """For each solution, the position of its original."""
    ids = [solution.pk for solution in world.solutions()]
    return [ids.index(solution.original_id) for solution in world.solutions()]


def test_a_truncated_solution_never_stands_for_a_whole_one(world):
    world.configure(split_by="blank-lines")
    world.load([STEPS | {"truncated": True}, STEPS, STEPS, TEXT])
    assert originals(world) == [0, 1, 1, 3]
    world.configure(split_by="lines")
    world.run("resplit")
    assert (originals(world), batches.pool(world.project).count()) == ([0, 1, 1, 1], 1)
    assert (
        corpus.solution_for_path(world.project, Problem.objects.get(), STEPS["steps"]) == world.solutions()[1]
    )


def test_a_label_of_a_truncated_solution_comes_back_to_it(world, elsewhere):
    world.load([STEPS | {"truncated": True, "ratings": [-1]}])
    assert elsewhere.load(world.export("native"))["solutions"] == 1


def test_one_that_has_a_label_stays_the_original_after_a_re_split(world):
    world.configure(split_by="blank-lines")
    world.load([TEXT, STEPS | {"ratings": [-1]}])
    world.configure(split_by="lines")
    world.run("resplit")
    assert originals(world) == [1, 1]


def test_a_solution_that_is_made_during_an_import_is_linked_to_its_duplicate_there(world):
    world.load([{"problem": "p"}])
    problem = Problem.objects.get()
    rows = [STEPS | {"ratings": [-1]}, {"problem": "q"}]
    world.load_while(rows, lambda: corpus.solution_for_path(world.project, problem, STEPS["steps"]))
    assert originals(world) == [0, 0]
