"""Entries that wait on disk until their whole file has been checked."""

import multiprocessing
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, Self

from pebble import ProcessPool

from rewardmodel.core.subprocesses import cores, end_with_parent
from rewardmodel.core.validation import digest
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.reading import given_answer

# A second process takes half a second to start, which fewer samples do not repay.
SAMPLES_FOR_A_WORKER = 3000
# Chunks that may wait for it in memory. Any more are left to `chunks`.
BACKLOG = 8

# Entries, each with its problem's digest.
Chunk = list[tuple[str, Entry]]


class Summary(NamedTuple):
    """What has to be read out of a sample's text before it is stored."""

    answer: str
    steps_digest: str
    completion_digest: str


def _summaries(pickled: bytes, marker: str) -> list[Summary]:
    return [_summary(sample, marker) for _, entry in pickle.loads(pickled) for sample in entry.samples]


def _summary(sample: Sample, marker: str) -> Summary:
    completion = digest(sample.completion) if sample.completion else ""
    return Summary(given_answer(sample, marker) or "", sample.steps_digest, completion)


class Spool:
    """Keeps chunks in a temporary file. For a large import, another core sums up their samples meanwhile."""

    def __init__(self, folder: Path, answer_marker: str) -> None:
        self._file, self._marker = TemporaryFile(dir=folder), answer_marker  # noqa: SIM115
        self._chunks: deque[tuple[int, Future[list[Summary]] | None]] = deque()
        self._samples = 0
        self._worker: ProcessPool | None = None
        self._waiting: deque[Future[list[Summary]]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()
        if self._worker:
            self._worker.stop()
            self._worker.join()

    def add(self, chunk: Chunk) -> None:
        pickled = pickle.dumps(chunk)
        self._file.write(pickled)
        self._samples += sum(len(entry.samples) for _, entry in chunk)
        self._chunks.append((len(pickled), self._hand_over(pickled)))

    def _hand_over(self, pickled: bytes) -> Future[list[Summary]] | None:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        if self._samples < SAMPLES_FOR_A_WORKER or cores() < 2 or len(self._waiting) >= BACKLOG:
            return None
        context = multiprocessing.get_context("spawn")
        self._worker = self._worker or ProcessPool(1, initializer=end_with_parent, context=context)
        self._waiting.append(self._worker.schedule(_summaries, [pickled, self._marker]))
        return self._waiting[-1]

    def chunks(self) -> Iterator[tuple[Chunk, list[Summary]]]:
        """Yield each chunk once, with a summary for each of its samples."""
        self._file.seek(0)
        while self._chunks:
            size, ahead = self._chunks.popleft()
            chunk = pickle.loads(self._file.read(size))
            samples = (sample for _, entry in chunk for sample in entry.samples)
            yield chunk, ahead.result() if ahead else [_summary(sample, self._marker) for sample in samples]
