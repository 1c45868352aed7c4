"""Gold questions and reviewers' rulings."""

from django.db import models
from django.utils import timezone

from annotation.models.corpus import Solution
from annotation.models.labeling import Annotation
from annotation.models.projects import Membership, Project


class Gold(models.Model):
    class Use(models.TextChoices):
        HIDDEN = "hidden", "Hidden among real tasks"
        SCREENING = "screening", "Screening"

    project = models.ForeignKey(Project, models.CASCADE, related_name="gold")
    solution = models.OneToOneField(Solution, models.PROTECT, related_name="gold")
    # The steps, from 0, at which marking the first error is acceptable. Empty means that there is none.
    first_errors = models.JSONField()
    explanation = models.TextField()
    use = models.CharField(max_length=20, choices=Use)
    active = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"Gold question {self.pk}"


class Review(models.Model):
    """A ruling on one solution's labels. Rulings are only ever added; the latest holds."""

    class Decision(models.TextChoices):
        ACCEPT = "accept", "Accepted a label"
        REJECT = "reject", "Rejected every label"
        OVERRULE = "overrule", "Overruled with a new label"

    solution = models.ForeignKey(Solution, models.PROTECT, related_name="reviews")
    # Null for a ruling that was imported.
    reviewer = models.ForeignKey(Membership, models.PROTECT, null=True, related_name="+")
    decision = models.CharField(max_length=20, choices=Decision)
    upheld = models.ForeignKey(Annotation, models.PROTECT, null=True, related_name="+")
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Ruling {self.pk}"
