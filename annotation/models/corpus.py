"""Problems, their solutions, and the imports that brought them."""

from functools import cached_property
from typing import Self

from django.db import models

from annotation.models.fields import JSONTextField, Row, choices, index
from annotation.models.projects import Project
from rewardmodel.core.records import Grade, Split
from rewardmodel.text.conversations import Conversation, ModelInput, Turn
from rewardmodel.text.solutions import Pair


class Import(models.Model):
    """One imported file. Its rows are written in short chunks, and all appear when `published` is set."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    job = models.ForeignKey("Job", models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=255)
    published = models.BooleanField(default=False)
    report = models.JSONField(default=dict)
    # Whose data it is, for a release's card.
    credit = models.TextField(blank=True)
    rejects = models.FileField(max_length=255, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Sampling(models.Model):
    """One run of a generator."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="samplings")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="+")
    settings = JSONTextField()
    tokens = models.BigIntegerField(default=0)
    # The latest reason for which one problem could not be sampled.
    refusal = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Sampling {self.pk}"


class ImportedRows(models.QuerySet[Row]):
    def of(self, project: Project) -> Self:
        """The project's rows, without those of an import that is under way or was abandoned."""
        return self.filter(project=project).exclude(origin__in=project.imports.filter(published=False))

    def published(self) -> Self:
        """The same as `of`, for a query that something else keeps within one project."""
        return self.exclude(origin__in=Import.objects.filter(published=False))


class Problem(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    origin = models.ForeignKey(Import, models.PROTECT, null=True, related_name="problems")
    digest = models.CharField(max_length=32)
    text = models.TextField()
    answer = models.TextField(blank=True)
    reference_solution = models.TextField(blank=True)
    split = models.CharField(max_length=20, choices=choices(Split))
    metadata = JSONTextField(default=dict)
    # The first group that a file put it in. Its solutions are in that one, unless they have their own.
    group = JSONTextField(null=True)
    trained_on = models.BooleanField(default=False)
    # As a validation problem, it helped to choose a model, or a model's settings, threshold or temperature.
    tuned_on = models.BooleanField(default=False)
    # A reviewer agreed that it is a bad problem.
    retired = models.BooleanField(default=False)

    objects = ImportedRows["Problem"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_problem_a_text")]
        indexes = [index("problem_by_split", "project split retired origin")]

    def __str__(self) -> str:
        return f"Problem {self.pk}"


class Solution(models.Model):
    class GradeSource(models.TextChoices):
        PENDING = "pending"
        GRADER = "grader"
        IMPORTED = "imported"
        ADMIN = "admin"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="solutions", db_index=False)
    origin = models.ForeignKey(Import, models.PROTECT, null=True, related_name="solutions")
    sampling = models.ForeignKey(Sampling, models.PROTECT, null=True, related_name="solutions")
    # Identical samples each count in a vote, but tasks and labels all go to the first of them.
    duplicate_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="duplicates")
    step_count = models.PositiveIntegerField()
    # Its generator ran out of tokens, so it has no answer and gets no score.
    truncated = models.BooleanField(default=False)
    grade = models.CharField(max_length=20, choices=choices(Grade), default=Grade.UNDECIDED.value)
    grade_source = models.CharField(max_length=20, choices=GradeSource, default=GradeSource.PENDING)
    steps_digest = models.CharField(max_length=32)
    completion_digest = models.CharField(max_length=32, blank=True)
    generator = models.TextField(blank=True)
    external_id = JSONTextField(null=True)
    given_answer = models.TextField(blank=True)
    # Stepmark found an imported solution's answer in its text, so grading again may find another.
    answer_found = models.BooleanField(default=False)
    metadata = JSONTextField(default=dict)
    steps = JSONTextField()
    # Empty for a solution that came already split, which is never split again.
    completion = models.TextField(blank=True)
    thinking = models.TextField(blank=True)
    # An agent's messages and tools as they came. Its `steps` are then the agent's turns.
    messages = JSONTextField(null=True)
    # The task of which this is a trial, as its file named it. Trials may word their problem differently.
    group = JSONTextField(null=True)

    objects = ImportedRows["Solution"].as_manager()

    class Meta:
        indexes = [
            index("solution_by_steps", "steps_digest"),
            index("solution_by_completion", "completion_digest"),
            index("solution_by_grade", "project grade origin"),
            index("solution_by_problem", "problem grade_source"),
            index(
                "solution_in_pool",
                "project duplicate_of truncated id step_count problem origin completion_digest",
            ),
            index("solution_in_a_group", "project problem id origin", models.Q(group__isnull=False)),
            index("solution_with_messages", "project id origin", models.Q(messages__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"Solution {self.pk}"

    @property
    def original_id(self) -> int:
        return self.duplicate_of_id or self.pk

    @cached_property
    def conversation(self) -> Conversation | None:
        return Conversation(**self.messages) if self.messages else None

    @property
    def turns(self) -> list[Turn]:
        """A conversation's turns, to be shown under the problem. A plain solution has none."""
        return self.conversation.beside(self.problem.text) if self.conversation else []

    @property
    def model_input(self) -> ModelInput:
        """The problem and the steps as a reward model reads them."""
        if self.conversation:
            return self.conversation.model_input(self.problem.text)
        return ModelInput(self.problem.text, self.steps)

    @property
    def for_scoring(self) -> Pair:
        return self.problem.text, self.conversation or self.steps
