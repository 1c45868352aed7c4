"""What has to be remembered so that an import, an answer, a split or a batch can be mended."""

from django.db import models

from annotation.models.corpus import Import, Problem, Solution
from annotation.models.fields import JSONTextField
from annotation.models.labeling import Annotation, Task
from annotation.models.projects import Project


class ImportJournal(models.Model):
    """Imports of the first release have none, and no restatements either."""

    origin = models.OneToOneField(Import, models.CASCADE, related_name="journal")
    # Each setting of the project that it changed, with the value before and after.
    settings = JSONTextField(null=True)
    # A digest of each gold question that it brought, which tells them from those made or edited since.
    gold = JSONTextField(default=list)

    def __str__(self) -> str:
        return f"Journal of import {self.origin_id}"


class Restatement(models.Model):
    """What an import's file says about one problem, solution or label that was stored before it."""

    origin = models.ForeignKey(Import, models.CASCADE, related_name="restatements")
    problem = models.ForeignKey(Problem, models.CASCADE, null=True, related_name="+")
    solution = models.ForeignKey(Solution, models.CASCADE, null=True, related_name="+")
    label = models.ForeignKey(Annotation, models.CASCADE, null=True, related_name="+")
    stated = JSONTextField(default=dict)
    # The earlier value of each stated thing that the import overwrote. Null if it overwrote nothing.
    before = JSONTextField(null=True)

    def __str__(self) -> str:
        return f"Restatement {self.pk}"


class CorrectedAnswer(models.Model):
    """Marks a problem whose reference answer is an admin's, and no longer the one that it came with."""

    problem = models.OneToOneField(Problem, models.CASCADE, related_name="corrected")
    original = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Correction of problem {self.problem_id}"


class SplitMove(models.Model):
    """A move of problems to a split. Taking it back deletes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="split_moves")
    to = models.CharField(max_length=20)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Move {self.pk}"


class MovedProblem(models.Model):
    move = models.ForeignKey(SplitMove, models.CASCADE, related_name="problems")
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="moves")
    before = models.CharField(max_length=20)

    def __str__(self) -> str:
        return f"Problem {self.problem_id}, from {self.before}"


class ReturnedTask(models.Model):
    """A task of a closed batch whose solution went back to the pool. It stays, for the leases on it."""

    task = models.OneToOneField(Task, models.CASCADE, related_name="returned")

    def __str__(self) -> str:
        return f"Return of task {self.task_id}"
