import random
import shutil
from functools import partial

import pytest
from django.core.cache import cache
from django.db import connections
from playwright.sync_api import sync_playwright

from annotation.domain.labeling import gold_tasks
from tests.chat import ChatServer
from tests.needs import missing
from tests.world import World


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start with the longest tests, so that no core waits for one of them at the end."""
    items.sort(key=lambda item: "tests/stack/" not in item.nodeid)


@pytest.fixture(autouse=True)
def _fresh_rate_limits():
    """They are counted by the user's id, which the next test's user has too."""
    cache.clear()


@pytest.fixture(autouse=True)
def _seeded_gold(monkeypatch):
    monkeypatch.setattr(gold_tasks, "chance", random.Random(0))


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


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """That of the datasets library, which here calls no one and keeps nothing."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return partial(datasets.load_dataset, cache_dir=str(tmp_path / "datasets"))
