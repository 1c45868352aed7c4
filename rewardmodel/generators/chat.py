"""Sampling from an OpenAI-compatible chat-completions server."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import openai

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import storable
from rewardmodel.generators.interface import Reply, Request
from rewardmodel.generators.parameters import Parameters
from rewardmodel.generators.settings import GeneratorSettings

# Between tries the client follows `Retry-After`, or else backs off exponentially.
RETRIES = 6
# Servers limit `n`, and a smaller request loses less when it fails.
MAX_N = 16
# This many refusals before any reply mean that the settings are wrong, and not just a few prompts.
MAX_INITIAL_REFUSALS = 20
# This many in a row mean the same, however well it went before.
MAX_REFUSALS = 200
# A router reports its provider's failure inside a 200, which the client does not try again by itself.
PROVIDER_RETRIES, PROVIDER_PAUSE = 2, 0.5
# Statuses that may be about one prompt: it is too long, or moderation flagged it.
ABOUT_ONE_PROMPT = (400, 403, 413, 422)
CHARACTERS_PER_TOKEN = 3


class ChatServer:
    """`log` is told of each parameter that the server refuses, on the thread that reads the replies."""

    def __init__(
        self,
        settings: GeneratorSettings,
        api_key: str = "",
        retries: int = RETRIES,
        log: Callable[[str], None] = lambda note: None,
    ) -> None:
        self._settings, self._api_key, self._log = settings, api_key, log
        self._parameters = Parameters(settings)
        self._max_n, self._refused, self._answered = MAX_N, 0, False
        self._client = openai.OpenAI(
            base_url=settings.generator_url,
            # Never empty, or the client would send OPENAI_API_KEY to whatever server this is.
            api_key=api_key or "none",
            timeout=settings.timeout,
            max_retries=retries,
            # A connection costs nothing beside a reply, and none is then left open.
            default_headers={"Connection": "close"},
            # A redirect could lead to a server that the operator has not allowed.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def generate(
        self, requests: Iterable[Request], should_continue: Callable[[], bool] = lambda: True
    ) -> Iterator[tuple[Request, list[Reply]]]:
        waiting = iter(requests)
        done: queue.SimpleQueue[tuple[Request, Request, list[Reply] | Exception]] = queue.SimpleQueue()
        running: list[Request] = []
        failure = None

        def start(request: Request, rest: Request) -> None:
            def call() -> None:
                try:
                    done.put((request, rest, self._call(rest)))
                except Exception as error:
                    done.put((request, rest, error))

            running.append(request)
            # A daemon, so that a request that hangs cannot keep a cancelled job alive.
            threading.Thread(target=call, daemon=True).start()

        while True:
            free_slots = self._settings.concurrency - len(running) if not failure and should_continue() else 0
            for request in islice(waiting, free_slots):
                start(request, request)
            if not running:
                break
            try:
                request, rest, replies = done.get(timeout=1)
            except queue.Empty:
                yield running[0], []
                continue
            running.remove(request)
            while self._parameters.notes:
                self._log(self._parameters.notes.pop(0))
            if isinstance(replies, Exception):
                # The error is raised last, since the requests in flight are paid for and worth keeping.
                failure = failure or replies
                continue
            yield request, replies
            if len(replies) < rest.n and not (failure or replies[0].refusal) and should_continue():
                start(request, replace(rest, n=rest.n - len(replies), seed=rest.seed + len(replies)))
        if failure:
            raise failure

    def _call(self, request: Request, retries: int = PROVIDER_RETRIES) -> list[Reply]:
        """Send one request, and return from 1 to `n` replies: some servers ignore `n`, and some refuse it."""
        n, parameters = min(request.n, self._max_n), self._parameters.for_request(request.seed)
        try:
            completion = self._send(request, parameters | ({"n": n} if n > 1 else {}))
        except openai.APIStatusError as error:
            if error.status_code not in ABOUT_ONE_PROMPT:
                raise self._failure(error) from None
            if error.status_code != 403 and self._parameters.adapt(parameters, _complaint(error)):
                return self._call(request)
            if error.status_code != 403 and n > 1:
                replies = self._call(replace(request, n=1))
                self._max_n = self._max_n if replies[0].refusal else 1
                return replies
            return self._refused_reply(self._failure(error))
        except (openai.OpenAIError, ValueError) as error:
            raise self._failure(error) from None

        choices = (getattr(completion, "choices", None) or [])[:n]
        if good := [c for c in choices if getattr(c, "message", None) and not _fault(c)]:
            self._refused, self._answered = 0, True
            used = getattr(completion.usage, "completion_tokens", None)
            first, *others = (_reply(choice, used and -(-used // len(good))) for choice in good)
            estimate = sum(len(message["content"]) for message in request.messages) // CHARACTERS_PER_TOKEN
            read = getattr(completion.usage, "prompt_tokens", None) or estimate
            return [replace(first, prompt_tokens=read), *others]
        fault = next(filter(None, map(_fault, [completion, *choices])), None)
        if fault is None:
            raise Refusal(f"{self._settings.generator_url} did not answer as a chat-completions server does.")
        if fault.may_pass and retries:
            time.sleep(PROVIDER_PAUSE)
            return self._call(request, retries - 1)
        return self._refused_reply(self._failure(fault.message))

    def _send(self, request: Request, parameters: dict[str, Any]) -> Any:
        prefilled = request.messages[-1]["role"] == "assistant"
        messages: Any = request.messages
        return self._client.chat.completions.create(
            model=self._settings.generator_model,
            messages=messages,
            extra_body={"continue_final_message": True, "add_generation_prompt": False}
            if prefilled
            else None,
            **parameters,
        )

    def _refused_reply(self, refusal: Refusal) -> list[Reply]:
        self._refused += 1
        if self._refused >= (MAX_REFUSALS if self._answered else MAX_INITIAL_REFUSALS):
            raise refusal from None
        return [Reply("", refusal=str(refusal))]

    def _failure(self, error: Exception | str) -> Refusal:
        detail = str(error)
        if isinstance(error, openai.APIStatusError):
            detail = f"It answered {error.status_code}: {_message(error.body) or error.response.text}"
        # A server may quote the key that it refuses.
        detail = detail.replace(self._api_key, "[key]") if self._api_key else detail
        if isinstance(error, openai.AuthenticationError):
            detail = (
                "It refused the key, or wants one. Set STEPMARK_SERVERS=URL=MY_KEY, "
                f"with the key in the variable MY_KEY. {detail}"
            )
        return Refusal(storable(f"The request to {self._settings.generator_url} failed. {detail:.500}"))


class _Fault(NamedTuple):
    message: str
    may_pass: bool
    """Whether the same request may succeed a moment later."""


def _message(body: object) -> str:
    return str(body.get("message") or "") if isinstance(body, dict) else ""


def _complaint(error: openai.APIStatusError) -> str:
    """The words of a 400 in which to look for a parameter's name."""
    return f"{error.param or ''} {_message(error.body) or error.response.text}"


def _fault(part: Any) -> _Fault | None:
    """What is wrong with a completion, or with one of its choices, although it came with a 200."""
    finish_reason = getattr(part, "finish_reason", None)
    if error := getattr(part, "error", None):
        return _Fault(f"It reported an error: {_message(error) or error}", True)
    if declined := getattr(getattr(part, "message", None), "refusal", None):
        return _Fault(f"The model declined: {declined}", False)
    if finish_reason in ("error", "content_filter"):
        return _Fault(f"The reply ended with finish_reason {finish_reason}.", finish_reason == "error")
    return None


def _reply(choice: Any, tokens: int | None) -> Reply:
    message = choice.message
    thinking = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    text, thinking = (storable(part) if isinstance(part, str) else "" for part in (message.content, thinking))
    estimate = len(text + thinking) // CHARACTERS_PER_TOKEN + 1
    return Reply(text, thinking, choice.finish_reason == "length", tokens or estimate)
