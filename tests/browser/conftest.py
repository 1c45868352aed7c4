import pytest

from tests.pages import Visitor
from tests.world import PASSWORD, World


@pytest.fixture
def world(transactional_db, live_server, tmp_path):
    return World(tmp_path)


@pytest.fixture
def visit(world, live_server, chromium):
    """Opens a page as a member. Afterwards, no script may have failed and nothing may have left the site."""
    visitors = []

    def visit(member, url, **context):
        visitors.append(Visitor(chromium, live_server.url, **context))
        return visitors[-1].sign_in(member.user.username, PASSWORD, url)

    yield visit
    for visitor in visitors:
        visitor.leave()


@pytest.fixture
def bench(world, visit):
    """Opens a batch of these rows, and the labeler's first task."""

    def bench(rows, context=None, **plan):
        world.load(rows)
        world.batch(**plan)
        return visit(world.labeler, world.url("label"), **context or {})

    return bench
