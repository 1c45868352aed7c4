"""The services of docker-compose.yml as plain processes, each with a folder of its own."""

import json
import os
import re
import secrets
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psycopg
from psycopg.rows import namedtuple_row

from tests.deployed import servers
from tests.needs import ROOT
from tests.waiting import eventually

REQUIRED = ("STEPMARK_URL", "STEPMARK_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
RUNNING = ("web", "data-worker", "model-worker", "scheduler")


def compose_config(folder, variables):
    """`folder` stands in for the project's, where a developer may have an .env of their own."""
    command = [servers.program("docker-compose"), "--file", ROOT / "docker-compose.yml", "--profile", "gpu"]
    command += ["--project-directory", folder, "--project-name", "stepmark", "config", "--format", "json"]
    return subprocess.run(command, env={"HOME": folder, **variables}, capture_output=True, text=True)


class Deployment:
    def __init__(self, folder, cleanup):
        self.folder, self.services = folder, {}
        tls, web, database, broker, *s3 = servers.free_ports(12)
        self.url = f"https://127.0.0.1:{tls}"
        given = {name: secrets.token_hex(32) for name in REQUIRED} | {"STEPMARK_URL": self.url}
        text = compose_config(folder, given).stdout.replace("$$", "$")
        text = text.replace("postgres:5432", f"127.0.0.1:{database}").replace(
            "redis:6379", f"127.0.0.1:{broker}"
        )
        self.config = json.loads(text)["services"]

        redis = [*self.config["redis"]["command"], "--bind", "127.0.0.1", "--port", broker]
        self.services = {
            "postgres": servers.postgres(folder / "postgres", database, given["POSTGRES_PASSWORD"]),
            "redis": servers.Service(
                [servers.program(redis[0]), *redis[1:]], folder / "redis", lambda: servers.listens(broker)
            ),
            "bucket": servers.bucket(folder / "bucket", s3, secrets.token_hex(16)),
            "proxy": servers.proxy(folder / "proxy", tls, web),
        }
        for service in self.services.values():
            cleanup.callback(service.stop)
            service.start()
        self.database_url = self.new_database("stepmark")
        self.local = {"PORT": str(web), "GUNICORN_CMD_ARGS": f"--bind 127.0.0.1:{web} --no-control-socket"}
        self.run("migrate", *self.config["migrate"]["command"])
        for name in (*RUNNING, "gpu-worker"):
            service = servers.Service(self.config[name]["command"], folder / name, env=self.environment(name))
            cleanup.callback(service.stop)
            self.services[name] = service
        self.services["web"].ready = lambda: self.healthy("web")
        self.mend()

    def mend(self):
        for name in ("postgres", "redis", *reversed(RUNNING)):
            if self.services[name].process is None:
                self.services[name].start()

    def new_database(self, name):
        with psycopg.connect(url := self.services["postgres"].url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return url.removesuffix("postgres") + name

    def environment(self, service):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DJANGO_")}
        return {
            **inherited,
            **self.config[service]["environment"],
            **self.services["bucket"].environment,
            **self.local,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "STEPMARK_HOME": str(self.folder / service / "home"),
            # The image has a user of its own; here the tests may run as root.
            "C_FORCE_ROOT": "1",
            "PYTHONWARNINGS": "ignore:You're running the worker with superuser",
        }

    def run(self, service, *command, **variables):
        """As `docker compose exec` would."""
        environment = self.environment(service) | variables
        done = subprocess.run(
            list(map(str, command)), env=environment, cwd=self.folder, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    def healthy(self, service):
        _, check = self.config[service]["healthcheck"]["test"]
        return not subprocess.run(
            check, shell=True, env=self.environment(service), capture_output=True
        ).returncode

    def sql(self, statement, *values):
        with psycopg.connect(self.database_url, row_factory=namedtuple_row) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def job(self, number):
        return self.sql("SELECT * FROM annotation_job WHERE id = %s", number)[0]

    def ended(self, number):
        eventually(lambda: self.job(number).state not in ("queued", "running"), 300)
        return self.job(number)

    @contextmanager
    def caught(self, number, stage):
        """Holds the job's row while it is part of the way through that stage, so that it cannot end first."""
        with psycopg.connect(self.database_url, row_factory=namedtuple_row) as connection:

            def holds():
                connection.rollback()
                held = "SELECT * FROM annotation_job WHERE id = %s FOR NO KEY UPDATE"
                job = connection.execute(held, [number]).fetchone()
                assert job.state in ("queued", "running"), job
                return (job.stage.startswith(stage) and job.done > 0) or connection.rollback()

            eventually(holds, 300)
            with suppress(psycopg.OperationalError):
                yield
                connection.rollback()
            connection.close()

    def client(self, token="", project="p"):
        trusted = ssl.create_default_context(cafile=self.folder / "proxy/labels.crt")
        headers = {"Authorization": f"Token {token}"} if token else {}
        base = f"{self.url}/api/v1/projects/{project}/" if token else self.url
        return httpx2.Client(base_url=base, headers=headers, verify=trusted, timeout=120, trust_env=False)

    def sign_in(self, browser, name, password):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/sign-in/").text)[1]
        form = {"username": name, "password": password, "csrfmiddlewaretoken": token}
        return browser.post("/sign-in/", data=form, headers={"Origin": self.url})
