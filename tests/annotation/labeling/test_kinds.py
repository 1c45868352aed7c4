import json

import pytest

from annotation.domain.labeling import instructions, lessons
from annotation.domain.loop import loop_policy
from annotation.models import Project
from tests.world import sums


def set_kind(world, kind):
    page = world.client(world.admin).post(world.url("kind"), {"kind": kind}, follow=True).text
    world.project.refresh_from_db()
    return page


def test_a_new_project_starts_with_all_that_goes_with_its_kind(world):
    client = world.client(world.admin)
    client.post("/new-project/", {"name": "Desk", "kind": "agent"})
    client.post("/new-project/", {"name": "As released"})
    desk, released = Project.objects.get(slug="desk"), Project.objects.get(slug="as-released")
    assert (desk.default_mode, desk.grades_answers, desk.tags[0]) == ("every-step", False, "wrong tool")
    assert (released.kind, released.default_mode, released.grades_answers) == ("maths", "phase-2", True)
    assert "track_parcel" in client.get("/projects/desk/instructions/").text
    assert "get_order" in client.get("/projects/desk/tutorial/1/").text


def test_a_batch_that_names_no_mode_has_the_projects(world):
    set_kind(world, "agent")
    world.load(sums(2))
    for named in ({}, {"mode": "phase-2"}):
        world.api(world.researcher).post("batches", size=1, **named)
        world.run_queued()
    assert [batch.mode for batch in world.project.batches.order_by("pk")] == ["every-step", "phase-2"]
    assert loop_policy.policy_of(world.project).mode == "every-step"


def test_another_kind_never_rewrites_instructions_that_a_label_names_or_an_admin_wrote(world):
    set_kind(world, "general")
    assert instructions.version(world.project) == 0
    world.load(sums(1))
    world.batch()
    followed = world.label(world.labeler).instructions_version
    set_kind(world, "agent")
    assert instructions.text(world.project, followed) == instructions.BUILT_IN["general"]
    assert instructions.text(world.project, 1) == instructions.BUILT_IN["agent"].strip()
    instructions.edit(world.admin, "Our own.", 1)
    assert "Your own instructions stay" in set_kind(world, "maths")
    assert (instructions.version(world.project), world.project.grades_answers) == (2, True)


def test_each_part_can_be_changed_alone(world):
    def save(tags, **more):
        form = {"tags": tags, "default_mode": "every-step", "tutorial": "general", **more}
        page = world.client(world.admin).post(world.url("kind"), form).text
        world.project.refresh_from_db()
        return page

    for typed in ("Rude\r\n\r\n rude \r\ntoo  slow\r\n", "Rude, too slow"):
        save(typed)
        assert (world.project.tags, world.project.kind) == (["Rude", "too slow"], "maths")
    assert "at most 12 tags" in save("\n".join("abcdefghijklm"))
    assert "only if there are some" in save("", requires_tag="on")
    assert "museum" in world.client(world.labeler).get(world.url("tutorial", 1)).text


@pytest.mark.parametrize("kind", Project.Kind.values)
def test_each_lesson_can_be_answered_rightly(world, kind):
    world.configure(tutorial=kind, requires_tag=True)
    client = world.client(world.labeler)
    for number, lesson in enumerate(lessons.LESSONS[kind], 1):
        answer = {"ratings": [rating for _, rating, _ in lesson.steps if rating is not None]}
        assert (
            "<b>Right.</b>" in client.post(world.url("tutorial", number), {"answer": json.dumps(answer)}).text
        )
