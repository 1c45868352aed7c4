from django.db import models

from annotation.models.projects import Project, User


class Event(models.Model):
    """A line of the audit log. Lines are only ever added."""

    class Kind(models.TextChoices):
        TEAM = "team"
        EXPORT = "export", "Exports"
        RULING = "ruling", "Rulings"
        PROMOTION = "promotion", "Promotions"

    project = models.ForeignKey(Project, models.CASCADE, related_name="events")
    # Null for an operator's command, and for the loop.
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.text
