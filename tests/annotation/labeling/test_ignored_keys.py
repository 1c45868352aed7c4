"""The labeling routes accept keys that they do not know, as released, and name them."""

import pytest

from tests.world import sums


@pytest.fixture
def api(world):
    world.load(sums(1))
    world.batch()
    return world.api(world.labeler)


def test_a_submit_a_repeat_and_a_correction_name_each_ignored_key(api):
    lease, body = api.next().json()["lease"], {"ratings": [-1], "coment": "lost", "client": 7}
    for action, status in (("submit", 201), ("submit", 200), ("correct", 200)):
        reply = api.send(lease, action, body)
        assert (reply.status_code, reply.json()) == (
            status,
            {"counted": True, "ignored_keys": ["coment", "client"]},
        )
    assert api.send(lease, "correct", {"ratings": [-1], "comment": "kept"}).json() == {"counted": True}


def test_a_refusal_names_them_too_and_keeps_its_status(api):
    lease = api.next().json()["lease"]
    reply = api.send(lease, "submit", {"rating": [-1]})
    assert reply.status_code == 400
    assert reply.json()["detail"] == "Only 0 of 3 steps are rated. These keys were ignored: `rating`."
    api.submit(lease, [-1])
    reply = api.submit(lease, [1, -1], tries=2)
    assert (reply.status_code, "`tries`" in reply.json()["detail"]) == (409, True)


def test_a_key_that_is_not_valid_text_is_named_as_best_it_can_be(api):
    reply = api.submit(api.next().json()["lease"], [-1], **{"a\ud800": 1})
    assert reply.json()["ignored_keys"] == ["a\ufffd"]
