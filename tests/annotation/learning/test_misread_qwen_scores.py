from importlib import import_module

from django.apps import apps

from tests.world import sums


def test_upgrading_forgets_only_the_scores_of_a_qwen_prm_that_had_another_marker(world):
    world.load(sums(1))
    qwen, tuned = "Qwen/Qwen2.5-Math-PRM-7B", "lab/Qwen2.5-Math-1.5B-PRM"
    for base, marker in ((qwen, "\n"), (qwen, ""), (qwen, "<extra_0>"), (tuned, "\n")):
        model = world.project.model_versions.create(origin="external", base=base, step_marker=marker)
        model.scores.create(solution=world.solutions()[0], score=0.5)
    import_module("annotation.migrations.0018_forget_misread_qwen_scores").forget_scores(apps, None)
    left = [
        (model.step_marker, model.scores.count()) for model in world.project.model_versions.order_by("pk")
    ]
    assert left == [("", 0), ("", 1), ("<extra_0>", 1), ("\n", 1)]
