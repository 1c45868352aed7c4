"""The tables, one file a subject. They hold data and constraints; the rules are in `domain`."""

from annotation.models import planner
from annotation.models.audit import Event, ProjectDeletion
from annotation.models.corpus import Import, Problem, Sampling, Solution
from annotation.models.files import Release, Upload
from annotation.models.jobs import Job, Shard, Worker
from annotation.models.judges import Acceptance, Judge, JudgeCall, Rubric
from annotation.models.labeling import Annotation, Batch, Lease, Slot, Task
from annotation.models.learning import Evaluation, ModelVersion, Score, Snapshot, Study
from annotation.models.mending import (
    CorrectedAnswer,
    ImportJournal,
    MovedProblem,
    Restatement,
    ReturnedTask,
    SplitMove,
)
from annotation.models.projects import Instructions, Invitation, Membership, Project, Role, SentForm, User
from annotation.models.quality import Gold, Review
from annotation.models.sign_on import Identity
from annotation.models.webhooks import Delivery, Webhook

__all__ = [
    "Acceptance",
    "Annotation",
    "Batch",
    "CorrectedAnswer",
    "Delivery",
    "Evaluation",
    "Event",
    "Gold",
    "Identity",
    "Import",
    "ImportJournal",
    "Instructions",
    "Invitation",
    "Job",
    "Judge",
    "JudgeCall",
    "Lease",
    "Membership",
    "ModelVersion",
    "MovedProblem",
    "Problem",
    "Project",
    "ProjectDeletion",
    "Release",
    "Restatement",
    "ReturnedTask",
    "Review",
    "Role",
    "Rubric",
    "Sampling",
    "Score",
    "SentForm",
    "Shard",
    "Slot",
    "Snapshot",
    "Solution",
    "SplitMove",
    "Study",
    "Task",
    "Upload",
    "User",
    "Webhook",
    "Worker",
    "planner",
]
