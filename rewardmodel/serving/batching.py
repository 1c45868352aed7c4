"""One scorer shared by many callers, whose requests are scored together when they arrive together."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from itertools import islice
from typing import NamedTuple

from rewardmodel.core.errors import Refusal
from rewardmodel.scoring.scorers import SolutionScorer
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.text.solutions import Solution

BATCH_SOLUTIONS = 256
QUEUE_SOLUTIONS = 4096
# A batch waits for as long as requests keep coming.
GAP_SECONDS, LONGEST_WAIT_SECONDS = 0.003, 0.05
# After a batch, the share of its time for which the next waits for the same callers to come back.
RETURN_SHARE = 0.2


class QueueFull(Refusal):
    pass


class _Request(NamedTuple):
    solutions: Sequence[Solution]
    future: Future[list[ScoredSolution]]


class Batcher:
    """Runs the scorer on a thread of its own, since a scorer serves one caller at a time."""

    def __init__(self, scorer: SolutionScorer, capacity: int = QUEUE_SOLUTIONS) -> None:
        self.scorer, self.capacity = scorer, capacity
        self.unanswered = 0
        """The solutions that are waiting or being scored."""
        self._waiting: deque[_Request] = deque()
        self._arrival = threading.Condition()
        threading.Thread(target=self._work, name="scorer", daemon=True).start()

    def submit(self, solutions: Sequence[Solution]) -> Future[list[ScoredSolution]]:
        with self._arrival:
            if self.unanswered + len(solutions) > self.capacity:
                raise QueueFull(f"The queue of {self.capacity:,} solutions is full. Try again shortly.")
            self.unanswered += len(solutions)
            self._waiting.append(request := _Request(solutions, Future()))
            self._arrival.notify()
        return request.future

    def _work(self) -> None:
        while True:
            if batch := self._next_batch():
                started = time.monotonic()
                self._answer(batch)
                self._await_return(len(batch), RETURN_SHARE * (time.monotonic() - started))

    def _await_return(self, callers: int, seconds: float) -> None:
        """Otherwise callers in a loop fall into two groups that take turns, with batches of half the size."""
        with self._arrival:
            expected = len(self._waiting) + callers
            self._arrival.wait_for(
                lambda: len(self._waiting) >= expected or self.unanswered >= BATCH_SOLUTIONS,
                min(seconds, LONGEST_WAIT_SECONDS),
            )

    def _next_batch(self) -> list[_Request]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting)
            deadline = time.monotonic() + LONGEST_WAIT_SECONDS
            while self.unanswered < BATCH_SOLUTIONS and time.monotonic() < deadline:
                if not self._arrival.wait(GAP_SECONDS):
                    break
            batch, size = [], 0
            while self._waiting and size < BATCH_SOLUTIONS:
                request = self._waiting.popleft()
                if request.future.set_running_or_notify_cancel():
                    batch.append(request)
                    size += len(request.solutions)
                else:
                    self.unanswered -= len(request.solutions)
            return batch

    def _answer(self, batch: list[_Request]) -> None:
        try:
            results = iter(
                list(self.scorer.stream([item for request in batch for item in request.solutions]))
            )
        except Exception as error:
            if len(batch) > 1:
                # One caller's fault must not fail the others.
                for request in batch:
                    self._answer([request])
            else:
                self._leave(batch[0]).set_exception(error)
            return
        for request in batch:
            self._leave(request).set_result(list(islice(results, len(request.solutions))))

    def _leave(self, request: _Request) -> Future[list[ScoredSolution]]:
        with self._arrival:
            self.unanswered -= len(request.solutions)
        return request.future
