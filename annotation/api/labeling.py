"""Taking and answering tasks."""

from typing import Any, cast
from uuid import UUID

from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.access import requires
from annotation.domain import candidates, labeling, leasing, offers, permissions
from annotation.domain.errors import Forbidden
from annotation.models import Lease, Membership, Role, User
from rewardmodel.records import Mode


def _lease(request: Request, lease_id: UUID) -> Lease:
    return permissions.own_lease(cast(User, request.user), lease_id)


def _task(lease: Lease) -> dict[str, Any]:
    question = offers.question(lease)
    offer = question.offer
    body: dict[str, Any] = {"lease": lease.pk, "problem": question.problem, "answer": question.answer}
    if question.has_fresh:
        body["fresh"] = True
    if offer.mode is Mode.PHASE_1:
        return body | {"steps": [], "mode": offer.mode, "paths": offer.all_paths}
    steps = offer.paths[0]
    body |= {"steps": steps, "mode": offer.mode}
    if question.thinking:
        body["thinking"] = question.thinking
    if len(offer.all_paths) > 1:
        body["alternatives"] = [offer.candidates(steps[:position])[1:] for position in range(len(steps))]
    return body


def _receipt(receipt: labeling.Receipt) -> Response:
    return Response({"counted": receipt.counted}, status=201 if receipt.created else 200)


@requires(Role.LABELER, "POST")
def next_task(request: Request, member: Membership) -> Response:
    taken = leasing.take(member)
    if isinstance(taken, Lease):
        return Response(_task(taken))
    if taken.barred:
        raise Forbidden(taken.why)
    return Response(status=204, headers={"Retry-After": str(taken.retry_after)} if taken.retry_after else {})


@api_view(["POST"])
def submit(request: Request, lease_id: UUID) -> Response:
    return _receipt(labeling.submit(_lease(request, lease_id), request.data))


@api_view(["POST"])
def correct(request: Request, lease_id: UUID) -> Response:
    return _receipt(labeling.correct(_lease(request, lease_id), request.data))


@api_view(["POST"])
def skip(request: Request, lease_id: UUID) -> Response:
    leasing.skip(_lease(request, lease_id))
    return Response(status=204)


@api_view(["POST"])
def fresh(request: Request, lease_id: UUID) -> Response:
    return Response(candidates.ask(_lease(request, lease_id), request.data))
