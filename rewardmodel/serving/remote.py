"""A PRM on a server, `serve-model`'s or vLLM's, as a scorer. It needs no torch."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import urllib3
from pydantic import BaseModel, Field, ValidationError

from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Kind, StepProbabilities
from rewardmodel.scoring.qwen import QWEN_MARKER, QWEN_SYSTEM
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.serving import contracts
from rewardmodel.text.solutions import Solution, SplitSolution, as_pair, split_solution
from rewardmodel.text.steps import Splitter

# Between tries the wait doubles, so a server has about half a minute to come back.
RETRIES, BACKOFF = 6, 0.5
PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
TIMEOUT = urllib3.Timeout(connect=10, read=600)
PAGE_TIMEOUT = urllib3.Timeout(connect=2, read=10)
REQUEST_SOLUTIONS = 64
QWEN_MAX_TOKENS = 4096

Shape = TypeVar("Shape", bound=BaseModel)
_Chance = Annotated[float, Field(ge=0, le=1.001)]


def is_url(name: str) -> bool:
    return name.startswith(("http://", "https://"))


def root_url(url: str) -> str:
    """A server's root, also from the address that OpenAI's clients are given."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        sound = is_url(url) and parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        sound = False
    if not sound:
        raise Refusal("A server's address should look like http://localhost:8001.")
    if parts.username or parts.password:
        raise Refusal(f"Keep the token out of the address, and put it in {contracts.TOKEN_VARIABLE}.")
    return without_route(url)


def without_route(url: str) -> str:
    return re.sub(r"/(v1|pooling|score|get_reward)\Z", "", url.rstrip("/"))


def connect(
    url: str,
    name: str = "",
    *,
    token: str | None = None,
    splitter: Splitter | None = None,
    patient: bool = True,
) -> "RemoteScorer":
    """Find out which kind of server this is. `name` matters only to vLLM. A page is not `patient`."""
    token = os.environ.get(contracts.TOKEN_VARIABLE, "") if token is None else token
    server = _Server(root_url(url), token.strip(), patient)
    try:
        health = contracts.Health.model_validate_json(server.call("/healthz").data)
    except ValidationError:
        return VllmScorer(server, name, splitter)
    return StepmarkScorer(server, health, splitter)


class _Server:
    def __init__(self, url: str, token: str, patient: bool) -> None:
        self.url, self._token = url, token
        self._retries, self._timeout = (RETRIES, TIMEOUT) if patient else (0, PAGE_TIMEOUT)

    def call(self, path: str, body: Any = None) -> urllib3.BaseHTTPResponse:
        """Send a request, and again while the server is busy or away. urllib3's own retries log each one."""
        # A server that is away from the start is more often a wrong address than a restart.
        retries_if_away = min(self._retries, 2) if body is None else self._retries
        attempt = 0
        while True:
            try:
                reply = self._send(path, body)
                if reply.status not in PASSING_FAULTS or attempt >= self._retries:
                    return reply
            except urllib3.exceptions.HTTPError as error:
                if attempt >= retries_if_away:
                    cause = str(error).rpartition("): ")[2]
                    raise Refusal(
                        f"The server at {self.url} does not answer. Is it running? {cause:.200}"
                    ) from None
            time.sleep(BACKOFF * 2**attempt)
            attempt += 1

    def _send(self, path: str, body: Any) -> urllib3.BaseHTTPResponse:
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        with urllib3.PoolManager(timeout=self._timeout, retries=False, headers=headers) as pool:
            # A redirect could lead to a server that the operator has not allowed.
            return pool.request(method, self.url + path, body=sent, redirect=False)

    def read(self, reply: urllib3.BaseHTTPResponse, shape: type[Shape]) -> Shape:
        if reply.status in (401, 403):
            raise Refusal(
                f"{self.url} refused the token, or wants one. Put it in {contracts.TOKEN_VARIABLE}, "
                "or in the variable that STEPMARK_SERVERS names for this server."
            )
        if reply.status != 200:
            said = " ".join(reply.data.decode(errors="replace").split())
            said = said.replace(self._token, "[token]") if self._token else said
            hint = " Give the root of vLLM or of serve-model, and the model's name there."
            hint = hint if reply.status == 404 else ""
            raise Refusal(f"{self.url} answered {reply.status}.{hint} It said: {said:.300}")
        try:
            return shape.model_validate_json(reply.data)
        except ValidationError:
            raise Refusal(
                f"{self.url} did not answer with probabilities for steps. Does it serve a PRM?"
            ) from None

    def require(self, got: int, sent: int, what: str, hint: str = "") -> None:
        if got != sent:
            raise Refusal(f"{self.url} answered with {got:,} {what}, where {sent:,} were sent.{hint}")


class RemoteScorer:
    kind: Kind
    max_tokens: int
    fingerprint: str = ""
    """What tells this model from another at the same address, if the server says."""
    _per_request = REQUEST_SOLUTIONS
    _server: _Server

    @property
    def device(self) -> str:
        return f"The server at {self._server.url}."

    def stream(self, solutions: Iterable[Solution]) -> Iterator[ScoredSolution]:
        for chunk in batched(solutions, self._per_request):
            yield from self._score(chunk)

    def _score(self, solutions: list[Solution]) -> list[ScoredSolution]:
        raise NotImplementedError


class _Result(BaseModel):
    steps: list[str]
    ends: list[int]
    tokens: int
    score: _Chance | None
    probabilities: list[tuple[_Chance, _Chance, _Chance]]
    spread: list[float]


class _Results(BaseModel):
    results: list[_Result]


class StepmarkScorer(RemoteScorer):
    """`serve-model`. Without a splitter here, the server splits as in the model's training."""

    def __init__(self, server: _Server, health: contracts.Health, splitter: Splitter | None) -> None:
        self._server, self._splitter = server, splitter
        self.kind, self.max_tokens, self.fingerprint = health.kind, health.max_tokens, health.fingerprint
        self._per_request = max(1, min(REQUEST_SOLUTIONS, health.limits.get("solutions", REQUEST_SOLUTIONS)))

    def _score(self, solutions: list[Solution]) -> list[ScoredSolution]:
        split = [split_solution(solution, self._splitter or Splitter()) for solution in solutions]
        results = [ScoredSolution(one.steps, one.ends, 0) for one in split]
        rows: dict[int, dict[str, Any]] = {}
        for index, (problem, given) in enumerate(map(as_pair, solutions)):
            sent = split[index].steps if isinstance(given, str) and self._splitter else given
            if not contracts.is_too_long(problem, sent):
                rows[index] = contracts.as_input(problem, sent)
        for (index, row), found in zip(rows.items(), self._ask(list(rows.values())), strict=True):
            steps, ends = split[index][1:3] if "steps" in row else (found.steps, found.ends)
            if found.probabilities or found.score is not None:
                self._server.require(len(found.probabilities), len(steps), "steps")
            rated = [StepProbabilities(*step) for step in found.probabilities]
            results[index] = ScoredSolution(steps, ends, found.tokens, found.score, rated, found.spread)
        return results

    def _ask(self, rows: list[dict[str, Any]]) -> list[_Result]:
        reply = self._server.call("/score", {"solutions": rows})
        results = self._server.read(reply, _Results).results
        if reply.headers.get(contracts.FINGERPRINT_HEADER, self.fingerprint) != self.fingerprint:
            raise Refusal(f"{self._server.url} was given another model part of the way through.")
        self._server.require(len(results), len(rows), "solutions")
        return results


class _Pooled(BaseModel):
    index: int | None = None
    data: list[list[float]] | list[float]


class _Pooling(BaseModel):
    data: list[_Pooled]


class VllmScorer(RemoteScorer):
    """A PRM of Qwen's convention behind vLLM's `/pooling`. Its results have no count of tokens."""

    kind, max_tokens = Kind.PRM, QWEN_MAX_TOKENS

    def __init__(self, server: _Server, name: str, splitter: Splitter | None) -> None:
        self._server, self._name, self._splitter = server, name, splitter or Splitter()

    def _score(self, solutions: list[Solution]) -> list[ScoredSolution]:
        split = [split_solution(solution, self._splitter) for solution in solutions]
        pooled = iter(self._pool([_qwen_text(one) for one in split if one.steps]))
        results = []
        for _, steps, ends, _ in split:
            result = ScoredSolution(steps, ends, 0)
            if steps and (rows := next(pooled)) is not None:
                rated = self._probabilities(rows, len(steps))
                result = replace(result, probabilities=rated, score=Reduce.PRODUCT([s.score for s in rated]))
            results.append(result)
        return results

    def _pool(self, texts: list[str]) -> list[list[Any] | None]:
        """The server's rows for each text, or None for one that is longer than the model reads."""
        if not texts:
            return []
        named = {"model": self._name} if self._name else {}
        reply = self._server.call("/pooling", {**named, "input": texts, "task": "token_classify"})
        if reply.status == 400 and re.search(rb"maximum (context|model) length", reply.data):
            # One text that is too long fails the whole request.
            half = len(texts) // 2
            return self._pool(texts[:half]) + self._pool(texts[half:]) if half else [None]
        items = self._server.read(reply, _Pooling).data
        self._server.require(len(items), len(texts), "solutions")
        return [item.data for item in sorted(items, key=lambda item: item.index or 0)]

    def _probabilities(self, rows: list[Any], steps: int) -> list[StepProbabilities]:
        # Some versions drop the outer list of a lone step.
        rows = [rows] if rows and isinstance(rows[0], float) else rows
        hint = " It should serve a PRM of Qwen's convention, and some versions of vLLM ignore step pooling."
        self._server.require(len(rows), steps, "steps", hint)
        # In bf16 a row's sum can be a little off.
        if not all(len(row) == 2 and min(row) >= 0 and abs(sum(row) - 1) < 0.02 for row in rows):
            raise Refusal(f"{self._server.url} did not answer with two probabilities for each step.")
        return [StepProbabilities(1 - right, 0.0, right) for right in (min(row[1], 1.0) for row in rows)]


def _qwen_text(split: SplitSolution) -> str:
    def plain(text: str) -> str:
        # The server would read these as special tokens, and a marker as the end of a step.
        return re.sub(rf"<(?={QWEN_MARKER[1:]}|\|\w+\|>)", "< ", text)

    steps = zip_longest(split.contexts, split.steps, fillvalue="")
    solution = "".join(plain(context + step) + QWEN_MARKER for context, step in steps)
    turns = (("system", QWEN_SYSTEM), ("user", plain(split.problem)), ("assistant", solution))
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns)
