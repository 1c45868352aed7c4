"""A whole installation, driven from outside: real commands, server, broker and workers."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import uuid
import venv
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from tests.needs import ROOT, missing
from tests.waiting import eventually
from tests.world import write_rows


class Stack:
    eventually = staticmethod(eventually)

    def __init__(self, folder, environment):
        self.folder, self.environment, self.server = folder, environment, None
        self.command = [sys.executable, ROOT / "manage.py"]

    def start(self, *arguments, **options):
        command = [*self.command, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, env=self.environment, cwd=self.folder, text=True, **pipes)

    def run(self, *arguments):
        with self.start(*arguments) as process:
            out, error = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, out, error)

    def json(self, *arguments, project="P"):
        done = self.run(*arguments, "--project", project, "--json")
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    def python(self, code):
        """What `code` prints, run with this installation's models at hand."""
        done = self.run("shell", "--verbosity", 0, "--command", code)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, source):
        """From now on, run a copy in an environment of its own, which borrows only the dependencies."""
        place = self.folder / "installed"
        venv.create(place, symlinks=True)
        [packages] = place.glob("lib/*/site-packages")
        pip = [sys.executable, "-m", "pip", "--python", place / "bin/python", "install", "--no-deps", source]
        if (done := subprocess.run(pip, capture_output=True, text=True)).returncode:
            missing(f"needs git, and to download the build backend: {done.stderr}")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        self.command = [place / "bin/stepmark"]
        self.environment.pop("PYTHONPATH", None)
        assert self.python("import annotation; print(annotation.__file__)").startswith(str(packages))

    def load(self, rows):
        return self.json("import", write_rows(self.folder / "rows.jsonl", rows), "--split", "train")

    def serve(self, *arguments):
        """Starts the server as a terminal would, and gives what it printed."""
        log = self.folder / "serve.log"
        with log.open("w") as file:
            self.server = self.start(
                "serve", "--port", 0, *arguments, stdout=file, stderr=file, start_new_session=True
            )
        eventually(lambda: "Ctrl-C" in log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, log.read_text()
        self.url = re.search(r"http://[\d.:]+", log.read_text())[0]
        assert self.request("GET", "/healthz")[0] == 200
        return log.read_text()

    def request(self, method, path, token="", body=None):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=120)
        try:
            headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "null"), response.headers
        finally:
            connection.close()

    def processes(self):
        return psutil.Process(self.server.pid).children(recursive=True)

    def stop(self, how=signal.SIGINT):
        """Signals the server's process group, as Ctrl-C does, and waits until all that it started is gone."""
        started, server, self.server = self.processes(), self.server, None
        os.killpg(server.pid, how)
        status = server.wait(60)
        eventually(lambda: not any(map(alive, started)), 30)
        return status


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def installation(folder, worker_id, template=None):
    """With a `template`, it starts from a copy of that installation's database."""
    environment = {**os.environ, "STEPMARK_HOME": str(folder / "home")}
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    database, name = os.environ.get("DATABASE_URL"), f"test_stepmark_{uuid.uuid4().hex}"
    if database:
        with psycopg.connect(database, autocommit=True) as connection:
            source = urlsplit(template.environment["DATABASE_URL"]).path[1:] if template else "template1"
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        environment["DATABASE_URL"] = urlsplit(database)._replace(path=f"/{name}").geturl()
    elif template:
        shutil.copytree(
            template.folder / "home", folder / "home", ignore=shutil.ignore_patterns("secret-key")
        )
    if broker := os.environ.get("REDIS_URL"):
        # A Redis database for each test process, or their workers would take each other's messages.
        number = 15 - int(worker_id.removeprefix("gw").replace("master", "0")) % 8
        environment["REDIS_URL"] = urlsplit(broker)._replace(path=f"/{number}").geturl()
    stack = Stack(folder, environment)
    yield stack
    if stack.server and stack.server.poll() is None:
        stack.stop()
    if database:
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def migrated(tmp_path_factory, worker_id):
    """Making the tables takes several seconds, so it is done once."""
    with installation(tmp_path_factory.mktemp("migrated"), worker_id) as stack:
        assert stack.run("migrate").returncode == 0
        yield stack


@pytest.fixture
def stack(tmp_path, worker_id, migrated):
    with installation(tmp_path, worker_id, migrated) as stack:
        yield stack


@pytest.fixture
def empty_stack(tmp_path, worker_id):
    """An installation with no tables yet."""
    with installation(tmp_path, worker_id) as stack:
        yield stack


@pytest.fixture
def second_stack(tmp_path_factory, worker_id):
    """Another empty installation on the same kind of database. Only one of the two may serve at a time."""
    with installation(tmp_path_factory.mktemp("second"), worker_id) as stack:
        yield stack
