"""Grades simple answers directly, and those that need sympy in a subprocess with a timeout."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from importlib import import_module
from math import ceil
from typing import Self

from pebble import ProcessExpired, ProcessPool

from rewardmodel.core.records import Grade
from rewardmodel.core.subprocesses import end_with_parent
from rewardmodel.grading.notation import Answer, read_answer
from rewardmodel.grading.plain import LONGEST_ANSWER, compare_plainly, with_units

# Imported by name and only in a worker, since it brings in sympy.
_SYMBOLIC = "rewardmodel.grading.symbolic"


class Grader:
    """A thread-safe answer grader, used in a `with` block. Its subprocess starts when first needed."""

    def __init__(self, time_limit: float = 5.0) -> None:
        self._time_limit = time_limit
        self._pool: ProcessPool | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.stop()
            pool.join()

    def grade(self, pairs: Sequence[tuple[str | None, str | None]]) -> list[Grade]:
        """A grade for each pair of a given answer and its reference."""
        grades = dict.fromkeys(pairs, Grade.UNDECIDED)
        pending = {}
        for pair in grades:
            given, reference = map(_read, pair)
            if given and reference:
                grade = compare_plainly(given, reference)
                if grade is None:
                    pending[pair] = given, reference, self._schedule(given, reference)
                else:
                    grades[pair] = with_units(grade, given, reference)
        for pair, (given, reference, future) in pending.items():
            try:
                grades[pair] = with_units(future.result(), given, reference)
            except (TimeoutError, ProcessExpired):
                continue
        return [grades[pair] for pair in pairs]

    def _schedule(self, given: Answer, reference: Answer) -> Future[Grade]:
        with self._lock:
            if self._pool is None:
                # A fork would copy the locks that the caller's other threads hold.
                context = multiprocessing.get_context("spawn")
                self._pool = ProcessPool(1, initializer=_start_worker, context=context)
            return self._pool.schedule(
                _compare, [given, reference, self._time_limit], timeout=self._time_limit
            )


def _read(text: str | None) -> Answer | None:
    return read_answer(text) if text and len(text) <= LONGEST_ANSWER else None


def _start_worker() -> None:
    end_with_parent()
    # The LaTeX parser prints a message for each formula that it cannot read.
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    import_module(_SYMBOLIC).warm_up()


def _compare(given: Answer, reference: Answer, time_limit: float) -> Grade:
    # Huge arithmetic holds the GIL, so the thread that watches for the parent's death may never run.
    # An alarm with no handler kills the process all the same, so it cannot be left behind.
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    alarm(ceil(time_limit) + 1)
    try:
        return import_module(_SYMBOLIC).compare_symbolically(given, reference)
    finally:
        alarm(0)
