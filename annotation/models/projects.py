"""People, projects, and who may do what in each."""

import uuid

from django.contrib.auth.models import AbstractUser
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from annotation.models.fields import JSONTextField, choices
from rewardmodel.core.records import Mode
from rewardmodel.labels.tags import Tagging
from rewardmodel.text.steps import SplitBy, Splitter

MAX_GOLD_PERCENT = 50


class User(AbstractUser):
    # The only name of a labeler that leaves in an export.
    pseudonym = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    # Raising it ends every session.
    sign_outs = models.PositiveIntegerField(default=0, editable=False)

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}:{self.sign_outs}"


class Role(models.TextChoices):
    """Each role can do all that those before it can."""

    LABELER = "labeler"
    RESEARCHER = "researcher"
    ADMIN = "admin"


def _between(low: int, high: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def maths_tags() -> list[str]:
    return ["arithmetic", "algebra", "logic", "misread problem", "invented fact", "unsupported"]


class Project(models.Model):
    class Kind(models.TextChoices):
        MATHS = "maths", "Maths"
        AGENT = "agent", "Agent"
        GENERAL = "general", "General"

    slug = models.SlugField(max_length=80, unique=True, allow_unicode=True)
    name = models.CharField(max_length=80)
    is_practice = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    # Seeds what must not be guessed: the pseudonyms in releases.
    salt = models.UUIDField(default=uuid.uuid4, editable=False)
    promoted_model = models.ForeignKey("ModelVersion", models.SET_NULL, null=True, related_name="+")
    promotion_pinned = models.BooleanField(default=False)
    grades_answers = models.BooleanField(default=True)
    # The words before a final answer, for a generator that uses none of the usual ones.
    answer_marker = models.CharField(max_length=100, blank=True)
    # The columns that the last import mapped, which the next one proposes.
    import_mapping = JSONTextField(default=dict)
    archived_at = models.DateTimeField(null=True)

    # The settings of the generator that last sampled, and the servers and folders that commands have named.
    generator = JSONTextField(default=dict)
    operators_generators = JSONTextField(default=list)
    policy = JSONTextField(default=dict)
    # Null while the loop is off; the note then says why it stopped.
    loop_since = models.DateTimeField(null=True)
    loop_note = models.TextField(blank=True)

    split_by = models.CharField(max_length=20, choices=choices(SplitBy), default=SplitBy.AUTO.value)
    separator = models.CharField(max_length=100, blank=True)
    min_step_length = models.PositiveIntegerField(default=0, validators=_between(0, 10_000))
    rate_thinking = models.BooleanField(default=False)

    kind = models.CharField(max_length=20, choices=Kind, default=Kind.MATHS)
    # Whose built-in text is version 0 of the instructions. Labels name it, so it outlasts a change of kind.
    first_instructions = models.CharField(max_length=20, choices=Kind, default=Kind.MATHS)
    tutorial = models.CharField(max_length=20, choices=Kind, default=Kind.MATHS)
    default_mode = models.CharField(max_length=20, choices=choices(Mode), default=Mode.PHASE_2.value)
    # The kinds of error that labelers choose from, in the order of their keys.
    tags = JSONTextField(default=maths_tags)
    requires_tag = models.BooleanField(default=False)
    requires_corrected_step = models.BooleanField(default=False)

    allow_first_error_jump = models.BooleanField(default=False)
    lease_minutes = models.PositiveIntegerField(default=15, validators=_between(1, 24 * 60))

    screening_size = models.PositiveIntegerField(default=30, validators=_between(1, 1000))
    pass_percent = models.PositiveIntegerField(default=75, validators=_between(0, 100))
    gold_percent = models.PositiveIntegerField(default=10, validators=_between(0, MAX_GOLD_PERCENT))
    gold_before_pause = models.PositiveIntegerField(default=10, validators=_between(1, 1000))

    def __str__(self) -> str:
        return self.name

    @property
    def splitter(self) -> Splitter:
        return Splitter(SplitBy(self.split_by), self.separator, self.min_step_length, self.rate_thinking)

    @property
    def tagging(self) -> Tagging:
        return Tagging(self.tags, self.requires_tag, self.requires_corrected_step)


class Membership(models.Model):
    class Screening(models.TextChoices):
        PENDING = "pending"
        PASSED = "passed"
        FAILED = "failed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    active = models.BooleanField(default=True)
    joined_at = models.DateTimeField(auto_now_add=True)
    took_tutorial = models.BooleanField(default=False)
    screening = models.CharField(max_length=20, choices=Screening, default=Screening.PENDING)
    paused = models.BooleanField(default=False)
    # Such a pause ends if a gold question is corrected in the labeler's favour. An admin's pause does not.
    paused_by_gold = models.BooleanField(default=False)
    # Real tasks to go before their next hidden gold one. Null while there is no gold for them.
    gold_countdown = models.PositiveIntegerField(null=True)
    # Gold answers from before an admin let someone go on do not pause them again.
    resumed_at = models.DateTimeField(null=True)
    labels_excluded = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def __str__(self) -> str:
        return self.user.username


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=20, choices=Role)
    note = models.CharField(max_length=100, blank=True)
    token_hash = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()
    accepted_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Invitation {self.pk}"


class Instructions(models.Model):
    """One version of a project's labeling instructions. Version 0 is the built-in text and has no row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="instructions")
    version = models.PositiveIntegerField()
    text = models.TextField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_text_a_version")]

    def __str__(self) -> str:
        return f"Instructions, version {self.version}"


class SentForm(models.Model):
    """A form that a browser has sent, so that sending it again does not repeat what it did."""

    digest = models.CharField(max_length=32, primary_key=True)
    # The page that it led to. Empty while the first request is still being answered.
    location = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return self.digest
