"""Files that a project holds: uploads that wait for a job, and releases."""

from django.db import models

from annotation.models.fields import JSONTextField
from annotation.models.projects import Project


class Upload(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    name = models.CharField(max_length=255)
    file = models.FileField(max_length=255)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Release(models.Model):
    """A data set as it was at one moment, in a zip file that never changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=80)
    format = models.CharField(max_length=20)
    file = models.FileField(max_length=255)
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    # Records in each split.
    records = JSONTextField()
    card = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_release_a_name")]

    def __str__(self) -> str:
        return self.name
