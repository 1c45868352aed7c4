"""A PRM on a server as a source of scores, and which servers a project may call."""

import os
from dataclasses import dataclass
from typing import ClassVar

from annotation.domain.core import generators
from annotation.models import Job, ModelVersion
from rewardmodel.core.errors import Refusal
from rewardmodel.serving import remote
from rewardmodel.serving.contracts import TOKEN_VARIABLE


def listed() -> dict[str, str]:
    """The root of each server that the operator lists, with its address as listed."""
    return {remote.without_route(url): url for url in generators.servers()}


def require_listed(url: str) -> None:
    if url not in listed():
        raise Refusal(f"The operator has not allowed {url}. See STEPMARK_SERVERS.")


@dataclass(frozen=True)
class RemoteModel:
    """`training_settings` holds its `url`, the `name` and `fingerprint` there, and if a command named it."""

    model: ModelVersion
    lane: ClassVar[Job.Lane] = Job.Lane.SERVER

    def connect(self, patient: bool = True) -> remote.RemoteScorer:
        """Reach whichever model the server has now."""
        where = self.model.training_settings
        token = generators.key(listed().get(where["url"], ""))
        if where["by_operator"]:
            token = token or os.environ.get(TOKEN_VARIABLE, "")
        else:
            require_listed(where["url"])
        splitter = self.model.project.splitter
        return remote.connect(where["url"], where["name"], token=token, splitter=splitter, patient=patient)

    def load(self, patient: bool = True) -> remote.RemoteScorer:
        scorer, where = self.connect(patient), self.model.training_settings
        # Scores of two models under one name would be ranked against each other.
        if scorer.fingerprint != where["fingerprint"]:
            raise Refusal(f"{where['url']} no longer serves {self.model}. Add what it serves as a new model.")
        return scorer
