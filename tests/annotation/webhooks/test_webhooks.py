import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest
import standardwebhooks
from django.db import transaction
from django.utils import timezone

from annotation.domain.core.announcements import Topic
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches
from annotation.domain.learning import registry
from annotation.domain.loop import automation, loop_policy
from annotation.domain.webhooks import finished_batches, hosts, managing, sending
from annotation.models import Delivery, Job, Webhook
from rewardmodel.core.errors import Refusal
from tests.waiting import eventually
from tests.world import World, sums


@pytest.fixture
def receiver(settings):
    """A server that the operator allows. It answers with its `statuses`, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
            server.may_answer.wait(30)
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.statuses, server.may_answer = [], [], threading.Event()
        server.may_answer.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        settings.WEBHOOK_HOSTS = [server.url]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def send_what_is_due(later=timedelta()):
    finished_batches.announce()
    with patch("django.utils.timezone.now", return_value=timezone.now() + later):
        while due := sending.claim_due():
            for delivery in due:
                sending.attempt(delivery)


def texts(receiver):
    send_what_is_due()
    return [json.loads(body)["data"]["text"] for _, _, body in receiver.got]


def test_each_event_arrives_once_and_signed_with_the_secret_that_was_shown(world, elsewhere, receiver):
    client, form = world.client(world.admin), {"url": f"{receiver.url}/private-path", "events": Topic.values}
    secret = client.post(world.url("webhooks"), form, follow=True).context["secret"]
    assert secret not in client.get(world.url("webhooks")).text
    assert "private-path" not in world.project.events.get().text
    for each in (elsewhere, world):
        each.load(sums(1))
        each.batch()
        finished_batches.announce()
        each.label(each.labeler)
        finished_batches.announce()
        model = each.project.model_versions.create(origin="external")
        registry.promote(model)
        registry.promote(model)
        job_queue.fail(job := each.start("grade"), "Ünlucky.")
        loop_policy.start_loop(each.project, loop_policy.Policy(retrain="manual"))
        automation.tick()
        each.project.refresh_from_db()
        loop_policy.stop_loop(each.project)
    send_what_is_due()
    messages = [standardwebhooks.Webhook(secret).verify(body, headers) for _, headers, body in receiver.got]
    assert [message["type"] for message in messages] == Topic.values
    batch, promoted, failed, stopped = (message["data"] for message in messages)
    assert (batch["generation"], batch["filled"], batch["closed"], promoted["model"]) == (
        1,
        1,
        False,
        model.pk,
    )
    assert (failed["error"], failed["url"]) == ("Ünlucky.", world.url("job", job.pk))
    assert (stopped["project"], "pool is used up" in stopped["reason"]) == ("sums", True)


def test_nothing_is_sent_for_other_events_a_cancelled_job_a_helper_or_a_change_that_is_undone(
    world, receiver
):
    managing.add(world.admin, receiver.url, [Topic.JOB_FAILED])
    registry.promote(world.project.model_versions.create(origin="external"))
    job_queue.cancel(world.start("grade"))
    job_queue.fail(world.start("grade", Job.Lane.OPEN), "A helper.")
    with transaction.atomic():
        job_queue.fail(world.start("grade"), "Undone.")
        transaction.set_rollback(True)
    assert texts(receiver) == []


def test_earlier_batches_are_not_announced_and_one_that_is_reopened_finishes_again(world, receiver):
    world.load(sums(3))
    batches.set_closed(world.batch(1), True)
    batch = world.batch(2)
    managing.add(world.admin, receiver.url, [Topic.BATCH_FINISHED])
    world.label(world.labeler)
    assert texts(receiver) == []
    for closed in (True, False):
        batches.set_closed(batch, closed)
        finished_batches.announce()
    world.label(world.labeler)
    assert texts(receiver) == [
        "Batch 2 is closed, with 1 of 2 labels.",
        "Batch 2 is finished, with 2 of 2 labels.",
    ]


def test_a_message_is_tried_again_under_one_id_then_given_up_and_can_be_sent_by_hand(world, receiver):
    managing.send_test(managing.add(world.admin, receiver.url, Topic.values))
    receiver.statuses = [307] + [500] * 7
    send_what_is_due()
    send_what_is_due(timedelta(seconds=5))
    assert len(receiver.got) == 1
    for day in range(1, 10):
        send_what_is_due(timedelta(days=day))
    client = world.client(world.admin)
    page = client.get(world.url("webhooks")).text
    assert ("Given up" in page, page.count("500 Internal"), "not followed" in page) == (True, 7, True)
    client.post(world.url("webhooks"), {"again": Delivery.objects.get().pk})
    send_what_is_due()
    assert "Delivered" in client.get(world.url("webhooks")).text
    assert [(path, headers["webhook-id"]) for path, headers, _ in receiver.got] == [
        ("/", str(Delivery.objects.get()))
    ] * 9


def test_a_message_whose_sender_died_is_sent_later_and_no_two_senders_take_it(world, receiver):
    managing.send_test(managing.add(world.admin, receiver.url, Topic.values))
    assert (len(sending.claim_due()), sending.claim_due()) == (1, [])
    send_what_is_due(sending.HELD_FOR)
    assert Delivery.objects.get().delivered


def test_the_scheduler_does_not_wait_for_a_slow_receiver_and_forgets_old_messages(
    transactional_db, tmp_path, receiver
):
    managing.send_test(managing.add(World(tmp_path).admin, receiver.url, Topic.values))
    receiver.may_answer.clear()
    sending.sweep()
    eventually(lambda: receiver.got)
    assert not Delivery.objects.get().attempts
    receiver.may_answer.set()
    eventually(lambda: Delivery.objects.get().delivered)
    Delivery.objects.update(created_at=timezone.now() - sending.KEPT_FOR)
    sending.sweep()
    assert not Delivery.objects.exists()


def test_a_silent_receiver_and_a_host_that_is_no_longer_allowed_are_logged(world, receiver, settings):
    managing.send_test(managing.add(world.admin, receiver.url, Topic.values))
    receiver.may_answer.clear()
    with patch.object(sending, "TIMEOUT_SECONDS", 0.2):
        send_what_is_due()
    settings.WEBHOOK_HOSTS = []
    send_what_is_due(timedelta(minutes=1))
    silent, refused = (attempt["outcome"] for attempt in Delivery.objects.get().attempts)
    assert ("No answer" in silent, "has not allowed" in refused, len(receiver.got)) == (True, True, 1)
    receiver.may_answer.set()


def test_only_the_operators_hosts_are_taken(settings):
    """No request is made here."""
    settings.WEBHOOK_HOSTS = [" Hooks.example ", "http://relay.example:8080"]
    for url in ("https://hooks.example/a?b", "HTTPS://HOOKS.example:443", "http://relay.example:8080/a"):
        hosts.require_allowed(url)
    for url in (
        "http://hooks.example/",
        "https://hooks.example:8443/",
        "https://hooks.example.other.example/",
        "https://hooks.example@other.example/",
        "https://other.example\\@hooks.example/",
        "https://name:password@hooks.example/",
        "http://relay.example/",
        "ftp://hooks.example/",
        "hooks.example",
        "https://[",
    ):
        with pytest.raises(Refusal):
            hosts.require_allowed(url)


def test_another_projects_webhook_is_out_of_reach_and_ones_own_can_be_removed(world, elsewhere, receiver):
    managing.send_test(webhook := managing.add(elsewhere.admin, receiver.url, Topic.values))
    for button, row in (("remove", webhook), ("test", webhook), ("again", Delivery.objects.get())):
        assert world.client(world.admin).post(world.url("webhooks"), {button: row.pk}).status_code == 404
    elsewhere.client(elsewhere.admin).post(elsewhere.url("webhooks"), {"remove": webhook.pk})
    assert (Webhook.objects.exists(), texts(receiver)) == (False, [])
