"""`stepmark serve-model`: one warm model behind HTTP. It needs no database, and so no Django."""

import hashlib
import ipaddress
import json
import os
import socket
import sys
import warnings
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import uvicorn

from rewardmodel.core.errors import IgnoredSetting, Refusal
from rewardmodel.scoring.scores import Reduce
from rewardmodel.serving import app, contracts
from rewardmodel.serving.batching import QUEUE_SOLUTIONS, Batcher
from rewardmodel.serving.rewards import checked_reduction
from rewardmodel.training.settings import Precision

HELP = "Keep one model warm behind HTTP, for search and reinforcement learning."
PORT = 8001
BACKLOG = 4096


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="FOLDER", help="a model's folder, or OWNER/NAME on the Hub")
    add("--port", type=int, default=PORT, metavar="N", help=f"default, {PORT}; 0 takes a free one")
    off_loopback = f"any other needs a token in {contracts.TOKEN_VARIABLE}"
    add("--host", default="127.0.0.1", metavar="H", help=f"default, loopback; {off_loopback}")
    add("--reduce", choices=list(map(str, Reduce)), help="for /get_reward; default, the model's own score")
    add("--queue", type=int, default=QUEUE_SOLUTIONS, metavar="N", help="solutions that may wait, before 503")
    add("--device", metavar="D", help="such as cpu or cuda:1; default, the GPU if there is one")
    add("--precision", choices=list(map(str, Precision)), help="default, bf16 on a GPU that has it")
    add("--step-marker", metavar="TEXT", default="", help=r"for someone else's PRM; \n is a newline")
    add("--trust-remote-code", action="store_true", help="let such a model's own Python code run")
    add("--json", action="store_true", help="once ready, print the address as one JSON object")


def main(arguments: list[str]) -> None:
    parser = _Parser(prog="stepmark serve-model", description=HELP)
    add_arguments(parser)
    try:
        with suppress(KeyboardInterrupt):
            serve(parser.parse_args(arguments))
    except Refusal as refusal:
        sys.exit(f"stepmark: {refusal}")


def serve(options: Namespace) -> None:
    token = os.environ.get(contracts.TOKEN_VARIABLE, "").strip()
    if options.queue < 1:
        raise Refusal("The queue must hold at least one solution.")
    if Path(options.model).is_file():
        raise Refusal(f"{options.model} is a file. Unzip a downloaded model, and give its folder.")
    # Before the model, which can take minutes to load.
    with bound(options.host, options.port, has_token=bool(token)) as listener:
        from rewardmodel.network.scoring import Scorer

        with warnings.catch_warnings(record=True, action="always", category=IgnoredSetting) as caught:
            scorer = Scorer(
                options.model,
                step_marker=options.step_marker.replace("\\n", "\n") or None,
                trust_remote_code=options.trust_remote_code,
                precision=options.precision,
                device=options.device,
            )
        for warning in caught:
            print(f"stepmark: {warning.message}", file=sys.stderr)
        routes = app.application(
            Batcher(scorer, options.queue),
            fingerprint=fingerprint(options.model, options.step_marker),
            device=(device := scorer.device),
            token=token,
            reduction=checked_reduction(options.reduce),
        )
        listener.listen(BACKLOG)
        host = f"[{options.host}]" if ":" in options.host else options.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        ready = {"url": url, "kind": scorer.kind, "max_tokens": scorer.max_tokens, "device": device}
        print(json.dumps(ready) if options.json else _greeting(options, ready), flush=True)
        http_server(routes).run([listener])


def http_server(routes: object) -> uvicorn.Server:
    config = uvicorn.Config(
        routes,  # type: ignore[arg-type]
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        backlog=BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    return uvicorn.Server(config)


def bound(host: str, port: int, *, has_token: bool) -> socket.socket:
    """Take the address without listening yet, so that callers are refused and not left hanging."""
    if not 0 <= port <= 65535:
        raise Refusal(f"There is no port {port}. Choose one from 0 to 65535.")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise Refusal(f"{host!r} is no address of this machine: {error}") from None
    if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
        raise Refusal(
            f"Other machines could reach {host}, so it needs a token. "
            f"Put a long random one in {contracts.TOKEN_VARIABLE}, here and for the callers."
        )
    listener = socket.socket(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise Refusal(f"Port {port} of {host} cannot be used: {error.strerror}. Choose another.") from None
    return listener


def fingerprint(model: str, step_marker: str = "") -> str:
    """Hash the weights and the configuration, or else the name on the Hub."""
    folder = Path(model)
    digest = hashlib.sha256(repr(("" if folder.is_dir() else model, step_marker)).encode())
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("config.json")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _greeting(options: Namespace, ready: dict[str, object]) -> str:
    return (
        f"Serving {options.model} at {ready['url']}: POST /score, POST /get_reward and GET /healthz.\n"
        f"Device: {ready['device']}\n"
        f"It reads {ready['max_tokens']:,} tokens a solution, takes "
        f"{min(contracts.MAX_SOLUTIONS, options.queue):,} solutions a request, and queues {options.queue:,}."
    )
