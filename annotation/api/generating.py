"""Solutions and labels from machines."""

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.jobs import STARTED, accepted
from annotation.api.routing import Operation
from annotation.domain.generation import autolabeling, sampling
from annotation.models import Membership, Role
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.core.validation import Text
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers.rollouts import ROLLOUTS


class Autolabeling(BaseModel, extra="forbid"):
    way: AutolabelMethod
    teacher: int | str | None = Field(default=None, description="Default: the promoted model.")
    generator: GeneratorSettings | None = Field(
        default=None, description="Default: the one that last sampled."
    )
    name: Text | None = Field(default=None, description="A judge's. Default: its model's.")
    votes: int | None = Field(default=None, description="A judge's replies for each solution.")
    rollouts: int = ROLLOUTS
    limit: int | None = Field(default=None, le=10**9)
    labelled_only: bool = False


@Operation("POST", Role.RESEARCHER, STARTED, sampling.SamplingSettings)
def sample(request: Request, member: Membership, body: sampling.SamplingSettings) -> Response:
    """Sample solutions."""
    return accepted(sampling.start(member.project, body, member.user))


@Operation("POST", Role.RESEARCHER, STARTED, Autolabeling)
def autolabel(request: Request, member: Membership, body: Autolabeling) -> Response:
    """Add labels made by a machine."""
    given = body.model_dump(exclude={"way", "name"})
    settings = autolabeling.AutolabelSettings(method=body.way, judge=body.name, **given)
    return accepted(autolabeling.start(member, settings))
