"""Grades most answers at once, and those that need sympy in worker processes with a time limit."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib import import_module
from math import ceil
from typing import Self

from pebble import ProcessExpired, ProcessPool

from rewardmodel.core.records import Grade
from rewardmodel.core.subprocesses import cores, end_with_parent
from rewardmodel.grading.comparing import compare
from rewardmodel.grading.reading import Answer, read_answer

Pair = tuple[str | None, str | None]

# Imported by name and only in a worker, since it brings in sympy.
_SYMBOLIC = "rewardmodel.grading.symbolic"
# Windows has no timer of processor time, so there the limit is by the clock.
_HAS_CPU_TIMER = hasattr(signal, "setitimer")
# A worker takes over a second to start, which fewer pairs do not repay.
_PAIRS_PER_WORKER = 4
# Matching two lists takes the product of their lengths. Past this, it too gets the time limit.
_MAX_MATCHES = 2000
_MAX_KNOWN = 50_000


class _NeedsAlgebra(Exception):
    pass


class Grader:
    """A thread-safe answer grader, used in a `with` block. Workers start when they are needed.

    Args:
        time_limit: Seconds of processor time for one pair, so that a busy machine changes no grade.
        processes: The most workers; by default, one for each core.
    """

    def __init__(self, time_limit: float = 5.0, processes: int | None = None) -> None:
        self._time_limit = time_limit
        self._processes = processes or cores()
        # A pool starts all its processes at once, so each worker has a pool of its own.
        self._workers: list[ProcessPool] = []
        self._lock = threading.Lock()
        # Samples repeat their answers, and a pair that runs out of time should do so only once.
        self._known: dict[Pair, Grade] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            workers, self._workers = self._workers, []
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.join()

    def grade(self, pairs: Sequence[Pair]) -> list[Grade]:
        """A grade for each pair of a given answer and its reference."""
        known, hard = self._known, {}
        grades = {pair: Grade.UNDECIDED for pair in pairs if pair not in known}
        for pair in grades:
            given, reference = map(read_answer, pair)
            if given and reference:
                try:
                    grades[pair] = _compare_at_once(given, reference)
                except _NeedsAlgebra:
                    hard[pair] = given, reference
        for pair, future in self._schedule(hard):
            try:
                grades[pair] = future.result()
            except (TimeoutError, ProcessExpired):
                continue
        if len(known) < _MAX_KNOWN:
            known.update(grades)
        return [grades[pair] if pair in grades else known[pair] for pair in pairs]

    def _schedule(self, hard: Mapping[Pair, tuple[Answer, Answer]]) -> list[tuple[Pair, Future[Grade]]]:
        """Give each pair to the first worker that is free."""
        free = self._start_workers(ceil(len(hard) / _PAIRS_PER_WORKER))
        busy: dict[Future[Grade], ProcessPool] = {}
        timeout = None if _HAS_CPU_TIMER else self._time_limit
        scheduled: list[tuple[Pair, Future[Grade]]] = []
        for pair, answers in hard.items():
            if not free:
                free = [busy.pop(future) for future in wait(busy, return_when=FIRST_COMPLETED).done]
            worker = free.pop()
            future = worker.schedule(_compare_in_worker, [*answers, self._time_limit], timeout=timeout)
            busy[future] = worker
            scheduled.append((pair, future))
        return scheduled

    def _start_workers(self, wanted: int) -> list[ProcessPool]:
        with self._lock:
            # A fork would copy the locks that the caller's other threads hold.
            context = multiprocessing.get_context("spawn")
            while len(self._workers) < min(wanted, self._processes):
                self._workers.append(ProcessPool(1, initializer=_start_worker, context=context))
            return list(self._workers)


def _compare_at_once(given: Answer, reference: Answer) -> Grade:
    def no_algebra(*formulas: str) -> Grade:
        raise _NeedsAlgebra

    if given.latex.count(",") * reference.latex.count(",") > _MAX_MATCHES:
        raise _NeedsAlgebra
    return compare(given, reference, no_algebra)


def _start_worker() -> None:
    end_with_parent()
    # The LaTeX parser prints a message for each formula that it cannot read.
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    import_module(_SYMBOLIC).warm_up()


def _compare_in_worker(given: Answer, reference: Answer, time_limit: float) -> Grade:
    # Huge arithmetic holds the GIL, so no Python code could stop it. A signal with no handler kills the
    # process all the same, even one whose parent has died.
    _set_cpu_timer(time_limit)
    try:
        return compare(given, reference, import_module(_SYMBOLIC).compare_symbolically)
    finally:
        _set_cpu_timer(0)


def _set_cpu_timer(seconds: float) -> None:
    if _HAS_CPU_TIMER:
        signal.setitimer(signal.ITIMER_PROF, seconds)
