import pytest

from annotation.domain.core import projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import grading
from annotation.domain.housekeeping import archiving
from annotation.domain.jobs.job_types import NoParameters
from annotation.domain.labeling import leasing
from annotation.domain.loop import loop_policy
from annotation.domain.runtime import job_runner
from tests.world import sums


def test_an_archived_project_is_read_and_exported_but_starts_nothing_until_it_is_taken_out(world):
    world.load(sums(3))
    world.batch()
    loop_policy.start_loop(world.project, loop_policy.Policy())
    admin, labeler, script = world.client(world.admin), world.api(world.labeler), world.api(world.admin)
    in_hand = labeler.next().json()["lease"]
    admin.post(world.url("archive-project"))
    world.project.refresh_from_db()

    assert labeler.submit(in_hand, [-1]).json() == {"counted": True}
    assert len(script.get("export", format="prm800k").getvalue().splitlines()) == 1
    assert (world.project.loop_since, "Archived (1)" in admin.get("/projects/").text) == (None, True)
    assert "is archived" in world.client(world.teammate).get(world.url("label")).text
    assert world.take(world.teammate).why is leasing.Why.ARCHIVED
    refused = [labeler.next(), script.post("batches", size=1), admin.post(world.url("resplit"))]
    assert [response.status_code for response in refused] == [409] * 3
    with pytest.raises(Conflict, match="is archived"):
        job_runner.run_inline(grading.GRADE, world.project, NoParameters())
    with pytest.raises(Conflict, match="is archived"):
        loop_policy.start_loop(world.project, loop_policy.Policy())
    assert admin.post(world.url("member", world.teammate.pk), {"action": "deactivate"}).status_code == 302

    admin.post(world.url("archive-project"), {"restore": ""})
    assert labeler.next().status_code == 200
    assert [event.text for event in world.project.events.filter(kind="settings").order_by("pk")] == [
        "Archived the project.",
        "Took the project out of the archive.",
    ]


def test_a_project_with_a_job_under_way_is_not_archived(world):
    grading.GRADE.enqueue(world.project, NoParameters())
    with pytest.raises(Conflict, match="under way"):
        archiving.set_archived(world.project, True, None)


def save(world, **changes):
    client = world.client(world.admin)
    return client.post(
        world.url("settings"), client.get(world.url("settings")).context["form"].initial | changes
    )


def test_no_two_projects_get_one_name(world, elsewhere):
    assert "taken" in save(world, name=" ELSEWHERE ").text
    assert "needs a letter" in save(world, name="!!").text
    save(elsewhere, name="Big sums")
    for name in ("big-sums", "Elsewhere"):
        assert "taken" in save(world, name=name).text
        assert "taken" in world.client(world.admin).post("/new-project/", {"name": name}).text
        assert projects.find_or_create(name) == (elsewhere.project, False)
    assert save(elsewhere, name="Elsewhere").status_code == 302


def test_two_projects_that_already_share_a_name_can_still_save_their_settings(world, elsewhere):
    elsewhere.configure(name="Sums")
    assert save(elsewhere, lease_minutes=5).status_code == 302
    assert projects.find("Sums") == world.project


def test_the_audit_log_has_each_setting_that_changed_with_both_values(world):
    save(world)
    save(world, name="Totals", lease_minutes=5, allow_first_error_jump=True)
    assert [
        (event.by, event.text) for event in world.project.events.filter(kind="settings").order_by("pk")
    ] == [
        (world.admin.user, "Name: from “Sums” to “Totals”."),
        (world.admin.user, "Allow “first error here”: from off to on."),
        (world.admin.user, "Minutes that an idle labeler keeps a task: from 15 to 5."),
    ]
