"""Stepmark and Label Studio on loopback, each under the same gunicorn, behind one small interface."""

import http.client
import itertools
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import psycopg

GUNICORN = ("--workers", "2", "--threads", "4", "--timeout", "1800")
RATINGS = [1, -1]
_BROKERS = itertools.count(1)
ADD_LABELERS = """
import json
from django.test import Client
from knox.models import AuthToken
for _ in range({count}):
    user = User.objects.create_user(f"labeler-{{User.objects.count()}}")
    Project.objects.get(slug="p").members.create(user=user, role="labeler")
    (browser := Client()).force_login(user)
    print(json.dumps([AuthToken.objects.create(user)[1], browser.cookies["sessionid"].value]))
"""
TEMPLATE = """<View><Text name="problem" value="$problem"/><Repeater on="$steps" indexFlag="{{i}}">
<Text name="step_{{i}}" value="$steps[{{i}}]"/><Choices name="rating_{{i}}" toName="step_{{i}}">
<Choice value="1"/><Choice value="0"/><Choice value="-1"/></Choices></Repeater></View>"""


@contextmanager
def new_database() -> Iterator[str]:
    """The URL of a temporary database on DATABASE_URL's server, or an empty one, which means SQLite."""
    if not (server := os.environ.get("DATABASE_URL")):
        yield ""
        return
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Site:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        folder.mkdir()
        self.folder, self.environment = folder, os.environ | environment
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"

    @contextmanager
    def running(self, *command: object, ready: str = "") -> Iterator[None]:
        with (self.folder / "log").open("a") as log:
            how: dict[str, Any] = {"stdout": log, "stderr": log, "process_group": 0}
            process = subprocess.Popen(list(map(str, command)), env=self.environment, cwd=self.folder, **how)
        try:
            deadline = time.monotonic() + 600
            while ready:
                assert process.poll() is None, (self.folder / "log").read_text()
                assert time.monotonic() < deadline
                with suppress(OSError):
                    if self.send("GET", ready)[0] == 200:
                        break
                time.sleep(0.5)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def send(self, method: str, path: str, body: str | None = None, **headers: str) -> tuple[int, bytes]:
        """Send one request on a new connection, and return its status and body."""
        connection = http.client.HTTPConnection(self.address, timeout=1800)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, method: str, path: str, token: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        status, content = self.send(method, path, body and json.dumps(body), **headers)
        if status not in (200, 201, 202):
            raise OSError(f"status {status} for {path}: {content[:200]!r}")
        return json.loads(content)

    def download(self, path: str, token: str) -> int:
        status, content = self.send("GET", path, Authorization=f"Token {token}")
        assert status == 200, content[:200]
        return len(content)


class Stepmark(Site):
    name, api = "Stepmark", "/api/v1/projects/p/"

    def __init__(self, folder: Path, database: str) -> None:
        super().__init__(folder, {"STEPMARK_HOME": str(folder), "DATABASE_URL": database})
        if broker := os.environ.get("REDIS_URL"):
            # Each site has a Redis database of its own, or their workers would take each other's messages.
            self.environment["REDIS_URL"] = urlsplit(broker)._replace(path=f"/{next(_BROKERS)}").geturl()
        self.token = json.loads(
            self.command("adduser", "admin", "--project", "p", "--role", "admin", "--json")
        )["token"]

    def command(self, *arguments: object) -> str:
        command = [sys.executable, "-m", "annotation.site.cli", *map(str, arguments)]
        return subprocess.check_output(command, env=self.environment, text=True)

    def python(self, code: str) -> str:
        return self.command("shell", "--verbosity", 0, "--command", code)

    def worker(self, queue: str) -> AbstractContextManager[None]:
        celery = [sys.executable, "-m", "celery", "--app", "annotation.site.celery"]
        return self.running(*celery, "worker", "--queues", queue, "--pool", "threads")

    @contextmanager
    def serving(self) -> Iterator[None]:
        web = ["gunicorn", "--config", "python:annotation.site.gunicorn", "--bind", self.address, *GUNICORN]
        with (
            self.worker("data"),
            self.running(sys.executable, "-m", *web, ready="/healthz"),
        ):
            deadline = time.monotonic() + 90
            while not self.python("print(Worker.objects.count())").strip("0\n"):
                assert time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(1)
            yield

    def _wait(self, job: dict[str, Any]) -> None:
        while job["state"] in ("queued", "running"):
            time.sleep(0.1)
            job = self.call("GET", f"{self.api}jobs/{job['job']}/", self.token)
        assert job["state"] == "done", job

    def load(self, rows: list[dict[str, Any]]) -> None:
        started = httpx2.post(
            f"http://{self.address}{self.api}imports/",
            headers={"Authorization": f"Token {self.token}"},
            files={"file": ("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))},
            data={"split": "train"},
            timeout=600,
            trust_env=False,
        )
        self._wait(started.json())

    def open_tasks(self, count: int) -> None:
        self._wait(
            self.call("POST", f"{self.api}batches/", self.token, {"size": count, "strategy": "uniform"})
        )

    def people(self, count: int) -> list[list[str]]:
        """Add labelers, and return the API token and the session cookie of each."""
        return list(map(json.loads, self.python(ADD_LABELERS.format(count=count)).splitlines()))

    def labelers(self, count: int) -> list[str]:
        return [token for token, _ in self.people(count)]

    def cycle(self, token: str) -> Any:
        """Take a task and submit it. Return its problem, which tells it from the other tasks."""
        task = self.call("POST", f"{self.api}next/", token)
        self.call("POST", f"/api/v1/leases/{task['lease']}/submit/", token, {"ratings": RATINGS})
        return task["problem"]

    def export(self) -> int:
        return self.download(f"{self.api}export/?format=native", self.token)


class LabelStudio(Site):
    name = "Label Studio"

    def __init__(self, folder: Path, database: str, environment: Path) -> None:
        self.token, self.bin = secrets.token_hex(20), environment / "bin"
        variables = {
            **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK", "DEBUG"], "false"),
            **dict.fromkeys(["FEATURE_FLAGS_OFFLINE", "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN"], "true"),
            **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN", "DATABASE_URL", "REDIS_URL"], ""),
            "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
            "LOG_LEVEL": "WARNING",
            "DJANGO_DB": "default" if database else "sqlite",
            "DJANGO_SETTINGS_MODULE": "core.settings.label_studio",
            "PYTHONPATH": str(next(environment.glob("lib/*/site-packages/label_studio"))),
        }
        if url := database and urlsplit(database):
            parts = {"NAME": url.path[1:], "USER": url.username, "HOST": url.hostname, "PORT": url.port}
            variables |= {f"POSTGRE_{name}": str(value) for name, value in parts.items()}
        super().__init__(folder, variables)

    @contextmanager
    def serving(self) -> Iterator[None]:
        host, port = self.address.split(":")
        first = [self.bin / "label-studio", "start", "--no-browser", "--internal-host", host, "--port", port]
        first += ["--username", "admin@example.org", "--password", secrets.token_hex(8)]
        # Its own server makes the tables and the first user.
        with self.running(*first, "--user-token", self.token, "--enable-legacy-api-token", ready="/health/"):
            project = self.call(
                "POST", "/api/projects/", self.token, {"title": "Steps", "label_config": TEMPLATE}
            )
        self.api = f"/api/projects/{project['id']}/"
        with self.running(
            self.bin / "gunicorn", "core.wsgi", "--bind", self.address, *GUNICORN, ready="/health/"
        ):
            yield

    def load(self, rows: list[dict[str, Any]]) -> None:
        assert self.call("POST", f"{self.api}import", self.token, rows)["task_count"] == len(rows)

    def open_tasks(self, count: int) -> None:
        """Do nothing, since Label Studio's tasks are open once they are imported."""

    def labelers(self, count: int) -> list[str]:
        tokens = []
        for _ in range(count):
            with httpx2.Client(base_url=f"http://{self.address}", timeout=60, trust_env=False) as browser:
                page = browser.get("/user/signup/").text
                form = {"email": f"{secrets.token_hex(4)}@example.org", "password": secrets.token_hex(8)}
                form["csrfmiddlewaretoken"] = re.findall(r'csrfmiddlewaretoken" value="(\w+)"', page)[0]
                browser.post("/user/signup/", data=form)
                tokens.append(browser.get("/api/current-user/token").json()["token"])
        return tokens

    def cycle(self, token: str) -> Any:
        task = self.call("GET", f"{self.api}next/", token)
        result = [
            {
                "from_name": f"rating_{i}",
                "to_name": f"step_{i}",
                "type": "choices",
                "value": {"choices": [str(r)]},
            }
            for i, r in enumerate(RATINGS)
        ]
        self.call("POST", f"/api/tasks/{task['id']}/annotations/", token, {"result": result})
        return task["id"]

    def export(self) -> int:
        return self.download(f"{self.api}export?exportType=JSON&download_all_tasks=true", self.token)
