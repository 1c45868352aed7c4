"""The routes of `serve-model`."""

import asyncio
import base64
import hmac
import json
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import MAX_STEPS, storable, validated
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.serving import contracts, openrlhf
from rewardmodel.serving.batching import Batcher, QueueFull
from rewardmodel.text.solutions import Solution


def application(
    batcher: Batcher, *, fingerprint: str, device: str, token: str = "", reduction: Reduce | None = None
) -> Starlette:
    most = min(contracts.MAX_SOLUTIONS, batcher.capacity)

    async def health(_: Request) -> Response:
        limits = {
            "solutions": most,
            "steps": MAX_STEPS,
            "characters": contracts.MAX_CHARACTERS,
            "body_bytes": contracts.MAX_BODY_BYTES,
            "queue": batcher.capacity,
        }
        state = contracts.Health(
            server="stepmark",
            kind=batcher.scorer.kind,
            max_tokens=batcher.scorer.max_tokens,
            fingerprint=fingerprint,
            device=device,
            limits=limits,
            queued=batcher.unanswered,
        )
        return JSONResponse(state.model_dump())

    async def scored(request: Request, solutions: list[Solution]) -> list[ScoredSolution]:
        if len(solutions) > most:
            raise Refusal(f"A request may have {most:,} solutions, and this has {len(solutions):,}.")
        future = asyncio.wrap_future(batcher.submit(solutions))
        # A caller that gave up and asks again should not wait behind its own earlier request.
        gone: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        await asyncio.wait([future, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        if future.cancel():
            raise ClientDisconnect
        try:
            return future.result()
        except Refusal as refusal:
            # The request was sound, so the fault is the model's or the machine's.
            raise HTTPException(500, str(refusal)) from None

    async def score(request: Request, body: Any) -> Any:
        rows = validated(contracts.ScoreRequest, body).solutions
        results = await scored(request, [row.solution() for row in rows])
        return {"results": [contracts.as_json(result) for result in results]}

    async def get_reward(request: Request, body: Any) -> Any:
        solutions = validated(openrlhf.RewardRequest, body).solutions()
        return openrlhf.answer(await scored(request, solutions), reduction)

    def post(path: str, handle: Callable[[Request, Any], Awaitable[Any]]) -> Route:
        async def endpoint(request: Request) -> Response:
            if token and not hmac.compare_digest(_offered_token(request), token.encode()):
                detail = "Send the server's token, as `Authorization: Bearer TOKEN`."
                raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
            answer = await handle(request, await _json(request))
            return JSONResponse(answer, headers={contracts.FINGERPRINT_HEADER: fingerprint})

        return Route(path, endpoint, methods=["POST"])

    routes = [Route("/healthz", health), post("/score", score), post("/get_reward", get_reward)]
    handlers = dict.fromkeys((HTTPException, Refusal, ClientDisconnect), _refused)
    return Starlette(routes=routes, exception_handlers=handlers)


def _offered_token(request: Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode("latin-1")
    # OpenRLHF sends no headers of its own, but a password in its URL comes this way.
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""


async def _json(request: Request) -> Any:
    too_large = HTTPException(413, f"A request may have {contracts.MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("Content-Length", 0)) > contracts.MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > contracts.MAX_BODY_BYTES:
            raise too_large
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The body is not JSON: {error}") from None


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, QueueFull):
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": storable(str(error))}, 400)
