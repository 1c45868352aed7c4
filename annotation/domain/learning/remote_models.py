"""Adding a PRM on a server to a project."""

from urllib.parse import urlsplit

from pydantic import BaseModel

from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import external_models, model_servers
from annotation.models import Job, Membership, ModelVersion
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import Text
from rewardmodel.serving.remote import root_url

# Two steps, so that a server that answers once for the whole text is found out.
PROBE = ("What is 6 times 7?", ["Six sevens make 42.", "So it is 42."])


class ServedModel(BaseModel):
    url: Text
    name: Text = ""


def start(member: Membership, url: str, name: str) -> Job:
    served = ServedModel(url=root_url(url), name=name)
    model_servers.require_listed(served.url)
    return ADD_SERVED_MODEL.enqueue(member.project, served, member.user)


def _add(attempt: Attempt, served: ServedModel) -> Result:
    """Make the server's model one of the project's, if it is not already, once it has scored something."""
    project, url = attempt.job.project, root_url(served.url)
    # Only the operator runs commands, so naming a server in one allows it.
    where = {"url": url, "name": served.name, "by_operator": attempt.job.inline}
    base = served.name or urlsplit(url).netloc
    model = ModelVersion(
        project=project, origin=ModelVersion.Origin.REMOTE, base=base, training_settings=where
    )
    attempt.advance("Calling the server")
    scorer = model_servers.RemoteModel(model).connect()
    where["fingerprint"], model.kind = scorer.fingerprint, scorer.kind

    # serve-model says which weights it has, so its model keeps its scores when the server moves.
    identity = ("fingerprint",) if scorer.fingerprint else ("fingerprint", "url", "name")
    for known in project.model_versions.filter(origin=ModelVersion.Origin.REMOTE):
        before = known.training_settings
        if all(before[key] == where[key] for key in identity):
            where["by_operator"] = attempt.job.inline or (before["by_operator"] and before["url"] == url)
            with attempt.writing():
                project.model_versions.filter(pk=known.pk).update(training_settings=where)
            if before["url"] == url:
                attempt.nothing_to_do(f"The model at {url} is {known} already.")
            else:
                attempt.log(f"{str(known).capitalize()} has moved to {url}, and keeps its scores.")
            return {"model": known.pk}

    if next(scorer.stream([PROBE])).score is None:
        raise Refusal(f"{url} gave no score for a solution of two short steps.")
    with attempt.writing():
        model.save()
        external_models.promote_if_first(model, attempt.job.created_by)
    attempt.log(f"The model at {url} is now {model}.")
    return {"model": model.pk}


ADD_SERVED_MODEL = JobType(
    "add-served-model",
    "Add a model on a server",
    ServedModel,
    _add,
    Job.Lane.SERVER,
    form="add-model",
    kept="No model was added.",
    links=(Link("See model {model}", "model", "model"),),
)
