"""The practice projects that `serve --demo` starts with."""

import json

from django.conf import settings

from annotation.domain.core import kinds, projects
from annotation.domain.exchange import importing
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, NoParameters, Result
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import training
from annotation.domain.loop import batch_selection, retraining
from annotation.domain.people import team
from annotation.domain.runtime import job_runner
from annotation.models import Annotation, Job, Project, Role, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Mode
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.generators import practice, practice_agent

NAME = "Demo"
AGENTS_NAME = "Demo agents"
BATCH_SIZE = 10


def _entries() -> list[Entry]:
    entries = []
    for problem in practice.practice_problems(practice.DEMO_PROBLEMS, practice.DEMO_SAMPLES, seed=0):
        distinct = {solution.steps: solution for solution in problem.solutions}.values()
        samples = [
            Sample(
                steps=list(solution.steps),
                generator="practice",
                ratings=list(solution.ratings) if i < practice.DEMO_LABELLED else None,
            )
            for i, solution in enumerate(distinct)
        ]
        entries.append(Entry(problem.problem, problem.answer, samples=samples))
    return entries


def _agent_entries() -> list[Entry]:
    """The first half of the conversations has labels, and the rest waits for some."""
    traces, entries = list(practice_agent.traces()), []
    for i, trace in enumerate(traces):
        talk = trace.conversation
        sample = Sample(talk.steps, generator=trace.generator, correct=trace.succeeded, conversation=talk)
        if i < len(traces) // 2:
            sample.ratings, sample.tags = list(trace.ratings), trace.tags
        entries.append(Entry(talk.problem, samples=[sample], group=trace.group))
    return entries


def _import(attempt: Attempt, _: NoParameters) -> Result:
    for_agents = attempt.job.project.slug == projects.slug_of(AGENTS_NAME)
    entries = _agent_entries() if for_agents else _entries()
    return importing.import_entries(
        attempt, entries, "Practice problems", labels_by=Annotation.Source.SIMULATED
    )


IMPORT_DEMO = JobType(
    "import-demo",
    "Import practice problems",
    NoParameters,
    _import,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept=importing.what_was_imported,
)


def seed(echo: Progress | None = None) -> Project:
    """Set up the demo project. After an interrupted start, do only what is still missing."""
    project, _ = Project.objects.get_or_create(
        slug=projects.slug_of(NAME), defaults={"name": NAME, "is_practice": True}
    )
    if not project.is_practice:
        raise Refusal(f"A project named {NAME!r} holds your own data. Start without --demo.")
    if not project.imports.filter(published=True).exists():
        job_runner.run_inline(IMPORT_DEMO, project, NoParameters(), echo)
    if not project.batches.exists():
        job_runner.run_inline(batch_selection.OPEN_BATCH, project, BatchPlan(size=BATCH_SIZE))
    _seed_agents(echo)
    if not project.jobs.filter(kind=retraining.RETRAIN.name).exists():
        retraining.start(project, training.Recipe(), BatchPlan(size=2 * BATCH_SIZE), None)
    return project


def _seed_agents(echo: Progress | None) -> None:
    """A small project of agent traces. It trains no model, so that the first has the processor."""
    agent = kinds.settings_of(Project.Kind.AGENT) | {"first_instructions": Project.Kind.AGENT}
    project, _ = Project.objects.get_or_create(
        slug=projects.slug_of(AGENTS_NAME), defaults={"name": AGENTS_NAME, "is_practice": True, **agent}
    )
    if not project.is_practice or project.archived_at:
        return
    if not project.imports.filter(published=True).exists():
        job_runner.run_inline(IMPORT_DEMO, project, NoParameters(), echo)
    if not project.batches.exists():
        plan = BatchPlan(size=BATCH_SIZE, mode=Mode.EVERY_STEP)
        job_runner.run_inline(batch_selection.OPEN_BATCH, project, plan)


def sign_ins(project: Project) -> dict[str, str | None]:
    """A user for each role, with their generated password, or None once it has been changed."""
    path = settings.HOME / "demo-sign-ins.json"
    path.touch(mode=0o600)
    stored = json.loads(path.read_text() or "{}")
    shown = {}
    for role in Role:
        user = User.objects.filter(username=role).first()
        if user is None or not project.members.filter(user=user).exists():
            member, password = team.add_user(role.value, project, role)
            user = member.user
            # A user who outlived a deleted demo keeps the password that is stored.
            if password:
                # With the hash beside it, a later start knows without hashing that it still holds.
                stored[role] = [password, user.password]
                path.write_text(json.dumps(stored))
        for agents in Project.objects.filter(slug=projects.slug_of(AGENTS_NAME), is_practice=True):
            agents.members.get_or_create(user=user, defaults={"role": role})
        password, hashed = stored.get(role, [None, None])
        shown[role.value] = password if hashed == user.password else None
    return shown
