"""The declaration of a kind of job. The runner, the commands and the job's page all read it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel

from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Job, Project, Role, User

Parameters = TypeVar("Parameters", bound=BaseModel)
Result = dict[str, Any]


class NoParameters(BaseModel):
    pass


class Link(NamedTuple):
    """A button on a finished job's page, for members who may open the page that it leads to.

    Attributes:
        text: A format string over the job's result. So is `query`.
        page: The name of the page's URL.
        key: The key of the result that holds the page's argument. Without a value there is no button.
        when: Another key of the result that must have a value.
        unless: A key of the result that must have none.
    """

    text: str
    page: str
    key: str = ""
    when: str = ""
    unless: str = ""
    query: str = ""


@dataclass(frozen=True)
class JobType(Generic[Parameters]):
    """One kind of job. Any module of the domain may declare one, as a constant.

    Attributes:
        name: What `Job.kind` stores and the API shows. It never changes.
        parameters: The model of `Job.parameters`. It must go on reading those of released jobs.
        run: Does the work, and writes only inside `attempt.writing()`. It may be run again after a crash.
        lane: Where the job runs, or a function that says so for the given parameters.
        role: The least role that may cancel the job, or run it again.
        form: The page that sets it up, and that "Set it up again" fills with its parameters.
            Without one, a job that did not finish can be run again as it was.
        kept: What a cancelled or failed job leaves behind, in sentences, or a function that finds out.
        result_template: Shows the result on the job's page.
        keeps_upload: Whether its uploaded file outlives it, for the job that follows.
        in_archive: Whether it may run in an archived project.
    """

    name: str
    title: str
    parameters: type[Parameters]
    run: Callable[[Attempt, Parameters], Result]
    lane: Job.Lane | Callable[[Project, Parameters], Job.Lane]
    role: Role = Role.RESEARCHER
    form: str = ""
    kept: str | Callable[[Job], Iterable[str]] = "Nothing was changed."
    links: tuple[Link, ...] = ()
    result_template: str = ""
    keeps_upload: bool = False
    in_archive: bool = False

    def build(self, project: Project, parameters: Parameters, **fields: Any) -> Job:
        """Return an unsaved job of this kind. `fields` are further columns, such as its upload."""
        return Job(
            project=project,
            kind=self.name,
            title=self.title,
            lane=self.lane(project, parameters) if callable(self.lane) else self.lane,
            parameters=parameters.model_dump(mode="json"),
            **fields,
        )

    def enqueue(self, project: Project, parameters: Parameters, by: User | None = None, **fields: Any) -> Job:
        return job_queue.enqueue(self.build(project, parameters, created_by=by, **fields))

    def parameters_of(self, job: Job) -> Parameters:
        return self.parameters.model_validate(job.parameters)

    def what_was_kept(self, job: Job) -> str:
        return " ".join(self.kept(job)) if callable(self.kept) else self.kept
