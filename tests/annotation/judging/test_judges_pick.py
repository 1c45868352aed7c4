import pytest

from annotation.domain.corpus import browsing
from annotation.domain.judging import judges
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import evaluating, registry, scoring
from annotation.domain.loop import automation, batch_selection, loop_policy
from rewardmodel.core.errors import Refusal
from tests.judges import CLEAN, FIRST, SECOND, add_judge, import_verdicts, run_judge
from tests.world import sums

PANEL = {
    "a": [CLEAN, CLEAN, CLEAN, FIRST],
    "b": [CLEAN, CLEAN, FIRST, FIRST],
    "c": [CLEAN, FIRST, SECOND, FIRST],
}


def picked(world, batch):
    numbers = [solution.pk for solution in world.solutions()]
    return [numbers.index(task.solution_id) for task in batch.tasks.order_by("rank")]


def test_disagreement_picks_only_what_judges_differ_on_most_divided_first(world):
    import_verdicts(world, PANEL)
    batch = world.batch(strategy="disagreement")
    assert (picked(world, batch), "differ on no other" in batch.note) == ([2, 1], True)
    with pytest.raises(Refusal, match="differ on no solution"):
        world.batch(strategy="disagreement")


def test_disagreement_needs_judges(world):
    world.load(sums(1, step_scores=[1, 1, 1]))
    for plan, message in (({}, "no judge"), ({"model": "imported"}, "Only judges")):
        with pytest.raises(Refusal, match=message):
            batch_selection.start(world.researcher, BatchPlan(size=1, strategy="disagreement", **plan))


def test_judges_are_called_only_for_a_plan_that_names_them(world, chat, critic):
    import_verdicts(world, PANEL)
    add_judge(world, chat)
    preview = batch_selection.start(
        world.researcher, BatchPlan(size=1, strategy="disagreement"), preview=True
    )
    world.run_queued()
    preview.refresh_from_db()
    batch_selection.open_previewed(world.researcher, preview)
    assert (world.run_queued()[0]["size"], chat.requests) == (1, [])
    world.batch(strategy="disagreement", model="judges")
    assert len(chat.requests) == 3


def test_scores_follow_the_verdicts_and_the_panel_and_reach_duplicates(world):
    import_verdicts(world, PANEL)
    world.load(sums(1, 1, generator="another"))
    panel = registry.find(world.project, "judges")

    def scores():
        scoring.start(world.researcher, panel)
        world.run_queued()
        return [
            round(score, 2) for score in panel.scores.order_by("solution").values_list("score", flat=True)
        ]

    assert scores() == [1, 0.67, 0.33, 0, 0.67]
    judges.set_terms(judges.find(world.project, "c"), in_panel=False)
    assert scores() == [1, 1, 0.5, 0, 1]
    scores()
    assert "nothing new" in world.project.jobs.latest("pk").idle_reason
    with pytest.raises(Refusal, match="no reward model"):
        registry.promote(panel)


def test_a_judge_is_evaluated_like_a_prm(world, chat, critic):
    world.load(sums(2, ratings=SECOND) + sums(2, 2, ratings=CLEAN), split="test")
    add_judge(world, chat)
    critic.says = {0: "First wrong step: 2"}
    evaluating.start(world.researcher, source := registry.find(world.project, "judge:critic"), None, "")
    report = world.project.evaluations.get(pk=world.run_queued()[0]["evaluation"]).report
    assert report["first_error"]["f1"] == pytest.approx(2 / 3)
    assert world.client(world.researcher).get(world.url("model", source.pk)).status_code == 200


def test_the_loop_has_a_judge_pick_its_convincing_wrong_answers(world, chat, critic):
    world.load(sums(3, correct=False))
    add_judge(world, chat)
    critic.says = {0: "First wrong step: 1", 2: "First wrong step: 3"}
    policy = loop_policy.Policy(size=1, strategy="convincing-wrong", model="judge:critic", retrain="manual")
    loop_policy.start_loop(world.project, policy)
    automation.tick()
    world.run_queued()
    assert picked(world, world.project.batches.get()) == [1]
    assert run_judge(world)["labelled"] == 0


def test_a_flagged_solution_that_comes_alone_is_passed_over(world, chat, critic):
    world.load(sums(2))
    add_judge(world, chat)
    run_judge(world)
    world.load(sums(1, 2))
    critic.says = dict.fromkeys(range(2, 5), (403, {"error": {"message": "Flagged"}}, {}))
    assert picked(world, world.batch(size=1, model="judge:critic")) in ([0], [1])
    assert "Flagged" in world.project.jobs.latest("pk").log
    world.load(sums(2, 3))
    with pytest.raises(Refusal, match="every request was refused"):
        world.batch(model="judge:critic")


def test_the_panel_does_without_a_failing_judge_only_until_its_first_verdict(world, chat, critic):
    world.load(sums(4))
    add_judge(world, chat)
    critic.says = dict.fromkeys(range(4), (404, {"error": {"message": "No such model"}}, {}))
    with pytest.raises(Refusal, match="No such model"):
        world.batch(model="judges")
    import_verdicts(world, PANEL)
    assert picked(world, world.batch(size=1, strategy="disagreement", model="judges")) == [2]
    assert "goes on without" in world.project.jobs.latest("pk").log
    import_verdicts(world, {"critic": [CLEAN]})
    with pytest.raises(Refusal, match="take it out of the panel"):
        world.batch(model="judges")


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"judge": "a", "verdict": "error"}, [3]),
        ({"verdict": "error"}, [1, 2, 3]),
        ({"judge": "c", "verdict": "clean"}, [0]),
        ({"verdict": "none"}, [4]),
        ({"agreement": "judges-differ"}, [1, 2]),
        ({"agreement": "judges-agree"}, [0, 3]),
        ({"agreement": "people-agree"}, [0]),
        ({"agreement": "people-agree", "judge": "b"}, [0, 1]),
        ({"agreement": "people-differ"}, [1]),
    ],
)
def test_browsing_by_verdicts(world, filters, expected):
    import_verdicts(world, PANEL)
    world.load(sums(2, ratings=CLEAN) + sums(1, 4))
    wanted = [world.solutions()[index].pk for index in expected]
    assert [solution.pk for solution in browsing.solutions(world.project, filters)] == wanted
    page = world.client(world.researcher).get(world.url("solutions"), filters)
    assert [solution.pk for solution in page.context["page"]] == wanted
