"""What `serve` runs: the web server, a Celery worker for each queue, and the scheduler."""

import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import waitress
from django.conf import settings
from kombu.exceptions import OperationalError as BrokerError

from annotation.domain.core.uploads import MAX_UPLOAD
from annotation.domain.runtime import scheduler
from annotation.site.celery import DATA_QUEUE, MODEL_QUEUE, app
from annotation.site.wsgi import application
from rewardmodel.core.errors import Refusal

QUEUES = (DATA_QUEUE, MODEL_QUEUE)

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refusal(
                f"Port {port} is already in use. Stop what uses it, or choose another port."
            ) from None
        raise Refusal(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    except OverflowError:
        raise Refusal(f"{port} is not a port: choose one from 1 to 65535.") from None


def declare_queues() -> None:
    """Create the embedded broker's tables before the workers start, since two would race to do it."""
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            for queue in QUEUES:
                app.amqp.queues[queue](broker.default_channel).declare()
    except BrokerError as error:
        raise Refusal(f"Cannot reach the broker that REDIS_URL names: {error}") from None


def _start_worker(queue: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "annotation.site.worker", queue]
    # In its own process group, which takes in its jobs, so that one signal ends them all. Not in a
    # session of its own: Linux may share the cores evenly between sessions, whatever a job's priority.
    environment = {**os.environ, "C_FORCE_ROOT": "1", "PYTHONWARNINGS": "ignore"}
    return subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0, env=environment)


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    # Jobs write whole transactions and start again by themselves, so there is nothing to wait for.
    with suppress(ProcessLookupError), worker:
        os.killpg(worker.pid, signal.SIGKILL)


def run(listener: socket.socket, ready: Callable[[], None]) -> None:
    """Serve until interrupted."""
    server = waitress.create_server(
        application,
        sockets=[listener],
        threads=8,
        connection_limit=500,
        max_request_body_size=MAX_UPLOAD + 10**6,
        clear_untrusted_proxy_headers=not settings.PUBLIC_URL,
    )
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    workers = {queue: _start_worker(queue) for queue in QUEUES}
    try:
        ready()
        threading.Thread(target=server.run, daemon=True).start()
        for _ in scheduler.turns():
            for queue, worker in workers.items():
                if worker.poll() is not None:
                    logger.warning("The worker for the %s queue stopped. Starting another.", queue)
                    _stop_worker(worker)
                    workers[queue] = _start_worker(queue)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    finally:
        for worker in workers.values():
            _stop_worker(worker)
        # Lets requests that are under way finish.
        server.task_dispatcher.shutdown()
