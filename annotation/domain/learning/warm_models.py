"""Small models that stay loaded on the web server's machine, so that Try answers at once.

Each lives in a `keepwarm` process of its own, which keeps torch out of the web process, and is called over
loopback like any reward server. A file says where it listens. The process ends when that file is deleted or
has gone untouched for a while, or when the process that started it ends.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection
from filelock import FileLock, Timeout

from annotation.domain.learning import model_servers, score_sources
from annotation.models import ModelVersion
from rewardmodel.core.errors import Refusal
from rewardmodel.serving import remote

IDLE_SECONDS = 30 * 60
# Two, so that models can be compared on one solution.
MOST_MODELS = 2
LOADING_SECONDS = 120

_children: dict[int, subprocess.Popen[bytes]] = {}
_starting = threading.Lock()


def _address_file(model: ModelVersion) -> Path:
    # Containers share the folder, but each has its own loopback.
    folder = settings.HOME / "warm" / socket.gethostname()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{model.pk}.json"


def _lock(model: ModelVersion) -> FileLock:
    """Held by the model's process from its start, and let go by the system when it dies."""
    return FileLock(_address_file(model).with_suffix(".lock"), blocking=False)


def _has_process(model: ModelVersion) -> bool:
    try:
        with _lock(model):
            return False
    except Timeout:
        return True


def _gigabytes(model: ModelVersion) -> float:
    if model.files:
        return sum(default_storage.size(f"{model.folder}/{name}") for name in model.files) / 1e9
    return sum(path.stat().st_size for path in model.path.glob("*.safetensors")) / 1e9


def warm_up(model: ModelVersion) -> None:
    """Start loading the model, unless that was done. It never waits."""
    # The size of a model on the Hub is not known.
    if not settings.WARM_MODEL_GB or not model.folder:
        return
    with _starting:
        for pk, child in list(_children.items()):
            if child.poll() is not None:
                _children.pop(pk).communicate()
        if model.pk in _children or _has_process(model):
            return
        command = [sys.executable, "-P", "-m", "annotation.site.cli", "keepwarm", str(model.pk)]
        # The GPU is for training, which a forgotten model could make run out of memory.
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        _children[model.pk] = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)


def ready(model: ModelVersion, wait: bool = False) -> remote.RemoteScorer | None:
    """A scorer that needs no loading, if there is one. With `wait`, also one that is being loaded."""
    with suppress(Refusal, OSError, ValueError):
        if model.origin == ModelVersion.Origin.REMOTE:
            return None if wait else model_servers.RemoteModel(model).load(patient=False)
        file, deadline = _address_file(model), time.monotonic() + LOADING_SECONDS
        while wait and _has_process(model) and not file.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        if _has_process(model):
            address = json.loads(file.read_text())
            os.utime(file)
            splitter = model.project.splitter
            return remote.connect(address["url"], token=address["token"], splitter=splitter, patient=wait)
    return None


def keep_warm(model: ModelVersion) -> None:
    """Serve the model until it is no longer wanted, if it is small enough."""
    if _gigabytes(model) > settings.WARM_MODEL_GB:
        return
    file = _address_file(model)
    # A page that asks whether there is a process holds the lock for a moment.
    with suppress(Timeout), _lock(model).acquire(timeout=1, blocking=True):
        file.unlink(missing_ok=True)
        for other in sorted(file.parent.glob("*.json"), key=_idle_seconds)[MOST_MODELS - 1 :]:
            other.unlink(missing_ok=True)
        from rewardmodel.serving import app, batching, command

        token, batcher = secrets.token_hex(), batching.Batcher(score_sources.of(model).load())
        connection.close()
        server = command.http_server(app.application(batcher, fingerprint="", device="CPU.", token=token))
        with command.bound("127.0.0.1", 0, has_token=True) as listener:
            listener.listen()
            threading.Thread(target=server.run, args=([listener],), daemon=True).start()
            draft = file.with_suffix(".partial")
            draft.touch(mode=0o600)
            draft.write_text(
                json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}", "token": token})
            )
            draft.replace(file)
            while _idle_seconds(file) < IDLE_SECONDS:
                time.sleep(1)
        file.unlink(missing_ok=True)


def _idle_seconds(file: Path) -> float:
    try:
        return time.time() - file.stat().st_mtime
    except FileNotFoundError:
        return IDLE_SECONDS
