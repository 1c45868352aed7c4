"""Sharing one training run between processes, through accelerate."""

import os
import pickle
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, reduce
from torch import Tensor, multiprocessing

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress

T = TypeVar("T")
_GUARD = 'A script has to call `train` under `if __name__ == "__main__":`, since each process imports it.'


class Processes:
    """The data-parallel process group, which may be this process alone. All must make the same calls."""

    def __init__(self) -> None:
        self._state = PartialState(cpu=not torch.cuda.is_available())
        self.count: int = self._state.num_processes
        self.rank: int = self._state.process_index
        self.device = self._state.device if torch.cuda.is_available() else torch.device("cpu")

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.count]

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor with its sum over the processes."""
        if self.count > 1:
            for tensor in tensors:
                tensor.copy_(reduce(tensor, "sum"))

    def merge(self, ours: dict[int, T]) -> dict[int, T]:
        return {key: value for part in gather_object([ours]) for key, value in part.items()}

    def from_main(self, make: Callable[[], T]) -> T:
        """Call `make` in the main process alone, and broadcast its result to the others."""
        return broadcast_object_list([make() if self.is_main else None])[0]


def launch(work: Callable[[Progress], T], count: int, progress: Progress) -> T:
    """Runs `work` in `count` new processes on this machine, and passes on what the first one reports."""
    if torch.cuda.is_available() and count > torch.cuda.device_count():
        raise Refusal(f"This machine has {torch.cuda.device_count()} GPUs, too few for {count} processes.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    messages = multiprocessing.get_context("spawn").SimpleQueue()
    threads = max(1, torch.get_num_threads() // count)
    progress.advance(f"Starting {count} processes")
    # In a file, since a child that dies on starting would leave us writing into its pipe for ever.
    with NamedTemporaryFile() as file:
        pickle.dump(work, file)
        file.flush()
        group = multiprocessing.spawn(_run, (file.name, count, port, threads, messages), count, join=False)
        return _follow(group, messages, progress)


def _follow(group: Any, messages: SimpleQueue, progress: Progress) -> Any:
    results = []

    def listen() -> None:
        while not messages.empty():
            match messages.get():
                case "refusal", message:
                    raise Refusal(message)
                case "result", result:
                    results.append(result)
                case method, *arguments:
                    getattr(progress, method)(*arguments)

    try:
        while not group.join(timeout=0.1):
            listen()
    except multiprocessing.ProcessExitedException as error:
        listen()
        cause = "The usual cause is too little memory." if error.signal_name == "SIGKILL" else _GUARD
        raise Refusal(f"One of the training processes ended early. {cause}") from error
    except multiprocessing.ProcessRaisedException:
        # The others fail too when one refuses, and its message is the one to show.
        listen()
        raise
    finally:
        for process in group.processes:
            process.kill()
            process.join()
    listen()
    return results[0]


class _Relay(Progress):
    def __init__(self, messages: SimpleQueue) -> None:
        self._messages = messages
        self._stage, self._sent_at = "", 0.0

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        if stage != self._stage or time.monotonic() - self._sent_at > 0.2:
            self._stage, self._sent_at = stage, time.monotonic()
            self._messages.put(("advance", stage, done, total))

    def log(self, message: str) -> None:
        self._messages.put(("log", message))


def _run(rank: int, file: str, count: int, port: int, threads: int, messages: SimpleQueue) -> None:
    # torch sends this signal when the parent dies, and a background job inherits it as ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": threads}
    os.environ.update({name: str(value) for name, value in (place | meeting).items()})
    if sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(threads)
    work = pickle.loads(Path(file).read_bytes())
    try:
        result = work(_Relay(messages) if rank == 0 else Progress())
    except Refusal as refusal:
        messages.put(("refusal", str(refusal)))
        return
    if rank == 0:
        messages.put(("result", result))
    PartialState().destroy_process_group()
