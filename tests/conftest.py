import shutil

import pytest
from django.db import connections
from playwright.sync_api import sync_playwright

from tests.chat import ChatServer
from tests.needs import missing
from tests.world import World


@pytest.fixture
def world(db, tmp_path):
    return World(tmp_path)


@pytest.fixture
def elsewhere(db, tmp_path):
    """Another project, whose people are outsiders to `world`."""
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    return World(folder, "Elsewhere")


@pytest.fixture(scope="module")
def chromium():
    # Not for longer: while Playwright's event loop runs, Django keeps its connections somewhere else.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        missing("needs chromium on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=path, args=[*quiet, "--disable-gpu"])
        yield browser
        connections.close_all()
        browser.close()


@pytest.fixture
def chat(settings):
    """A generator's server, which the operator has allowed."""
    server = ChatServer()
    settings.SERVERS = [server.url]
    yield server
    server.stop()
