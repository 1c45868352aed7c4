"""Sampling from an OpenAI-compatible chat-completions server."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import openai

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import storable
from rewardmodel.generators.interface import Reply, Request
from rewardmodel.generators.settings import GeneratorSettings

# Between tries the client follows `Retry-After`, or else backs off exponentially.
RETRIES = 6
# Servers limit `n`, and a smaller request loses less when it fails.
MAX_N = 16
# This many refusals before any reply mean that the settings are wrong, and not just a few prompts.
MAX_INITIAL_REFUSALS = 20
CHARACTERS_PER_TOKEN = 3


class ChatServer:
    def __init__(self, settings: GeneratorSettings, api_key: str = "", retries: int = RETRIES) -> None:
        self._settings, self._api_key = settings, api_key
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
            if isinstance(replies, Exception):
                # The error is raised last, since the requests in flight are paid for and worth keeping.
                failure = failure or replies
                continue
            yield request, replies
            if len(replies) < rest.n and not (failure or replies[0].refusal) and should_continue():
                start(request, replace(rest, n=rest.n - len(replies), seed=rest.seed + len(replies)))
        if failure:
            raise failure

    def _call(self, request: Request) -> list[Reply]:
        """Send one request, and return from 1 to `n` replies: some servers ignore `n`, and some refuse it."""
        settings, n = self._settings, min(request.n, self._max_n)
        prefilled = request.messages[-1]["role"] == "assistant"
        messages: Any = request.messages
        try:
            completion = self._client.chat.completions.create(
                model=settings.generator_model,
                messages=messages,
                temperature=settings.temperature,
                top_p=settings.top_p,
                max_tokens=settings.max_tokens,
                seed=request.seed,
                extra_body={"continue_final_message": True, "add_generation_prompt": False}
                if prefilled
                else None,
                **({"n": n} if n > 1 else {}),  # type: ignore[call-overload]
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if n > 1:
                replies = self._call(replace(request, n=1))
                self._max_n = self._max_n if replies[0].refusal else 1
                return replies
            self._refused += 1
            if self._refused >= MAX_INITIAL_REFUSALS and not self._answered:
                raise self._refusal(error) from None
            return [Reply("", refusal=str(self._refusal(error)))]
        except (openai.OpenAIError, ValueError) as error:
            raise self._refusal(error) from None
        choices = [c for c in getattr(completion, "choices", None) or () if getattr(c, "message", None)][:n]
        if not choices:
            raise Refusal(f"{settings.generator_url} did not answer as a chat-completions server does.")
        self._answered = True
        used = getattr(completion.usage, "completion_tokens", None)
        return [_reply(choice, used and -(-used // len(choices))) for choice in choices]

    def _refusal(self, error: Exception) -> Refusal:
        detail = str(error)
        if isinstance(error, openai.APIStatusError):
            stated = error.body.get("message") if isinstance(error.body, dict) else None
            detail = f"It answered {error.status_code}: {stated or error.response.text}"
        # A server may quote the key that it refuses.
        detail = detail.replace(self._api_key, "[key]") if self._api_key else detail
        if isinstance(error, openai.AuthenticationError):
            detail = "It refused the key, or wants one. The operator names its variable in STEPMARK_SERVERS."
        return Refusal(f"The request to {self._settings.generator_url} failed. {detail:.500}")


def _reply(choice: Any, tokens: int | None) -> Reply:
    message = choice.message
    thinking = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    text, thinking = (storable(part) if isinstance(part, str) else "" for part in (message.content, thinking))
    estimate = len(text + thinking) // CHARACTERS_PER_TOKEN + 1
    return Reply(text, thinking, choice.finish_reason == "length", tokens or estimate)
