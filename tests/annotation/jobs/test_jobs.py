from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.domain.corpus import grading
from annotation.domain.jobs import job_queue
from annotation.domain.runtime import job_runner
from annotation.models import Job


def queued(world, lane=Job.Lane.DATA):
    return job_queue.enqueue(Job(project=world.project, kind="grade", lane=lane))


def go_quiet():
    Job.objects.update(heartbeat_at=timezone.now() - job_queue.STALE_AFTER - timedelta(seconds=1))


def test_a_message_delivered_twice_is_claimed_once(world):
    job = queued(world)
    assert [job_queue.claim(job.pk), job_queue.claim(job.pk)] == [job, None]


def test_a_project_runs_one_job_at_a_time_in_each_lane(world, elsewhere):
    first, second = queued(world), queued(world)
    others = [queued(world, Job.Lane.MODEL), queued(elsewhere)]
    running = job_queue.claim(first.pk)
    assert job_queue.claim(second.pk) is None
    assert [job_queue.claim(job.pk) for job in others] == others
    job_queue.finish(running, {})
    assert job_queue.claim(second.pk) == second


def test_an_attempt_that_was_given_up_on_can_write_nothing(world):
    old = job_queue.claim(queued(world).pk)
    go_quiet()
    job_queue.sweep()
    new = job_queue.claim(old.pk)
    with pytest.raises(job_queue.Superseded), job_queue.Attempt(old).writing():
        pytest.fail("the old attempt got to write")
    job_queue.finish(old, {"by": "old"})
    job_queue.finish(new, {"by": "new"})
    assert Job.objects.get().result == {"by": "new"}


def test_a_job_whose_workers_keep_dying_fails_with_that_cause(world):
    job = queued(world)
    for _ in range(job_queue.MAX_ATTEMPTS):
        assert job_queue.claim(job.pk)
        job_queue.sweep()
        assert Job.objects.get().state == "running"
        go_quiet()
        job_queue.sweep()
    assert Job.objects.values_list("state", "error").get() == ("failed", "Its worker stopped 3 times.")


def test_a_killed_commands_job_is_failed_and_not_sent_to_a_worker(world):
    job_queue.claim(Job.objects.create(project=world.project, kind="grade", lane="data", inline=True).pk)
    go_quiet()
    job_queue.sweep()
    assert Job.objects.values_list("state", "sent_at").get() == ("failed", None)


def test_a_command_that_is_killed_while_it_waits_leaves_no_job_waiting(world):
    world.project.jobs.create(kind="train", lane="model", inline=True)
    go_quiet()
    job_queue.sweep()
    assert Job.objects.get().state == "failed"


def test_a_cancelled_job_stops_at_its_next_report(world):
    job = job_queue.claim(queued(world).pk)
    world.client(world.researcher).post(world.url("cancel-job", job.pk))
    with pytest.raises(job_queue.Superseded):
        job_queue.Attempt(job).advance("Working")
    assert Job.objects.get().state == "cancelled"


def test_a_researcher_cannot_cancel_an_admins_import(world):
    job = world.start("import")
    assert world.client(world.researcher).post(world.url("cancel-job", job.pk)).status_code == 403


def test_a_crash_is_recorded_with_its_cause(world, monkeypatch):
    monkeypatch.setattr(grading, "grade_pending", lambda attempt: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        job_runner.execute(job_queue.claim(queued(world).pk))
    assert Job.objects.values_list("state", "error").get() == (
        "failed",
        "ZeroDivisionError: division by zero",
    )


def test_the_page_shows_progress_and_the_log(world):
    attempt = job_queue.Attempt(job_queue.claim(queued(world).pk))
    attempt.log("First <line>")
    attempt.advance("Counting", 1200, 5000)
    page = world.client(world.researcher).get(world.url("job", attempt.job.pk)).text
    assert all(
        text in page for text in ("First &lt;line&gt;", "Counting", "1,200 of 5,000", "Cancel the job")
    )


def test_a_failed_job_gives_its_cause_as_text_and_a_way_on(world):
    job = world.project.jobs.create(kind="sample", lane="server", state="failed", error="no `<b>` here")
    page = world.client(world.researcher).get(world.url("job", job.pk)).text
    assert "No <code>&lt;b&gt;</code> here" in page
    assert f'href="{world.url("sample")}?again={job.pk}">Set it up again' in page
