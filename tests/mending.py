"""A project in which each page for mending has something to show."""

from django.core.files.base import ContentFile

from annotation.domain.corpus import split_moves
from annotation.domain.labeling import batches
from annotation.domain.mending import answer_files
from annotation.models import Problem
from rewardmodel.core.records import Split
from tests.world import sums


def furnish_for_mending(world):
    """Return the pages' addresses. It runs any job that is queued."""
    report = world.load(sums(2, 70, ratings=[1, -1]) + sums(2, 72))
    problems = Problem.objects.filter(origin=report["import"]).order_by("pk")
    closed = world.batch(1, strategy="uniform", within={"ids": [str(world.solutions()[-1].pk)]})
    batches.set_closed(closed, True)
    split_moves.move(world.project, problems.filter(pk=problems[2].pk), Split.VALIDATION, None)
    file = ContentFile(f"number,answer\n{problems[0].pk},7\n", "answers.csv")
    checked = answer_files.start(answer_files.CHECK_ANSWERS, world.admin, file, answer_files.Options())
    world.run_queued()
    with_an_id = {
        "imported": report["import"],
        "undo-import": world.project.imports.earliest("pk").pk,
        "problem": problems[0].pk,
        "job": checked.pk,
        "batch": closed.generation,
        "assign-batch": 1,
    }
    return [
        *(world.url(name, id_) for name, id_ in with_an_id.items()),
        *map(world.url, ("imports", "answers", "moves")),
        f"{world.url('confirm-move')}?to=test",
    ]
