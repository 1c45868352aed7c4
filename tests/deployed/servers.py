"""Real servers on loopback, which a test may stop and start."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import psycopg

from tests.needs import ROOT, missing
from tests.waiting import eventually


def program(name):
    """`.ci/run` puts conda-forge's programs in .venv/tools."""
    debians = ["/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    places = [ROOT / ".venv/tools/bin", os.environ["PATH"], *debians]
    return shutil.which(name, path=os.pathsep.join(map(str, places))) or missing(f"needs {name}")


def free_ports(count):
    """Below the range that outgoing connections use, so that a port is still free after a restart."""
    found, start = [], 10_000 + os.getpid() % 200 * 100
    with ExitStack() as held:
        for port in range(start, 32_000):
            with suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                found.append(port)
            if len(found) == count:
                return found
    raise AssertionError("no free ports")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    def __init__(self, command, folder, ready=lambda: True, stop_with=signal.SIGKILL, **options):
        folder.mkdir(exist_ok=True)
        self.command, self.folder, self.ready, self.stop_with = command, folder, ready, stop_with
        self.options, self.process, self.log = options, None, folder.with_suffix(".log")

    def start(self, under=()):
        with self.log.open("a") as log:
            command = list(map(str, [*under, *self.command]))
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        eventually(lambda: self.process.poll() is not None or self.ready())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        """With no warning, and with all that it started."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, self.stop_with)
            self.process.wait(60)
            self.process = None


def postgres(folder, port, password):
    """Its SIGQUIT is a crash: the next start recovers from the write-ahead log."""
    folder.mkdir()
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}
    if owner:
        shutil.chown(folder, "postgres")
    (folder / "password").write_text(password)
    how = [
        "--auth=scram-sha-256",
        "--pwfile=password",
        "--username=stepmark",
        "-E",
        "UTF8",
        "--locale=C",
        "-N",
    ]
    subprocess.run([program("initdb"), "data", *how], cwd=folder, check=True, capture_output=True, **owner)
    url = f"postgres://stepmark:{password}@127.0.0.1:{port}/postgres"

    def ready():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
    service = Service(command, folder, ready, signal.SIGQUIT, **owner)
    service.url = url
    return service


def bucket(folder, ports, secret):
    """SeaweedFS, with one bucket."""
    folder.mkdir()
    keys = {"AWS_ACCESS_KEY_ID": "stepmark", "AWS_SECRET_ACCESS_KEY": secret}
    credentials = [{"accessKey": "stepmark", "secretKey": secret}]
    identity = {"name": "stepmark", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    command = [program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"]
    command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-master.volumeSizeLimitMB=64"]
    command += ["-volume.max=32", *(f"-{name}={port}" for name, port in zip(names, ports, strict=True))]
    url = f"http://127.0.0.1:{ports[0]}"
    once = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
    client = boto3.client("s3", endpoint_url=url, config=once, **{k.lower(): v for k, v in keys.items()})

    def ready():
        with suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="lab")
            return client.put_object(Bucket="lab", Key="ready", Body=b"yes")

    service = Service(command, folder, ready)
    service.client = client
    service.environment = {"STEPMARK_STORAGE_URL": "s3://lab/stepmark", "AWS_ENDPOINT_URL": url, **keys}
    return service


def proxy(folder, port, web_port):
    """nginx, set up as the manual says."""
    folder.mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout labels.key -out labels.crt -subj /CN=localhost"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    server = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/operators.md").read_text(), re.S)[1]
    for theirs, ours in {"443": f"127.0.0.1:{port}", ":8000": f":{web_port}", "/etc/ssl/": ""}.items():
        server = server.replace(theirs, ours)
    spools = " ".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {spools} {server} }}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return Service(command, folder, lambda: listens(port))
