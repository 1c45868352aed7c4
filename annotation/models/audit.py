from django.db import models

from annotation.models.projects import Project, User


def event_kinds() -> list[tuple[str, str]]:
    """A function, so that a new kind needs no migration."""
    return [(kind.value, str(kind.label)) for kind in Event.Kind]


class Event(models.Model):
    """A line of the audit log. Lines are only ever added, and only erasing a person changes one."""

    class Kind(models.TextChoices):
        TEAM = "team"
        SETTINGS = "settings"
        EXPORT = "export", "Exports"
        RULING = "ruling", "Rulings"
        PROMOTION = "promotion", "Promotions"
        DELETION = "deletion", "Deletions"
        IMPORT = "import", "Imports"
        CORRECTION = "correction", "Answers and grades"
        GOLD = "gold"
        SPLIT = "split", "Splits"
        BATCH = "batch", "Batches"

    project = models.ForeignKey(Project, models.CASCADE, related_name="events")
    # Null for an operator's command, and for the loop.
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=event_kinds)
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.text


class ProjectDeletion(models.Model):
    """The audit log's line for a deleted project, whose own log goes with it."""

    # Set until the last of its rows and files is gone.
    project = models.OneToOneField(Project, models.SET_NULL, null=True, related_name="deletion")
    # The id that it had, which names its folders on every machine.
    number = models.BigIntegerField()
    slug = models.CharField(max_length=80)
    name = models.CharField(max_length=80)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    admins = models.ManyToManyField(User, related_name="deleted_projects")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name
