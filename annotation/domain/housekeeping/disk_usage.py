"""What a project holds, and what that takes on disk."""

from collections import Counter
from contextlib import suppress

from django.db import models
from django.db.models import Sum
from django.db.models.functions import Cast, Length

from annotation.domain.core import project_files, project_tables
from annotation.models import Annotation, Problem, Project, Solution

# Summing every row would read gigabytes of text.
SAMPLED_ROWS = 400
BYTES_A_COLUMN = 6
PARTS = ("database", "models", "snapshots", "releases", "uploads", "caches")


def contents(project: Project) -> dict[str, int]:
    """Counts of what people would miss, by the words that a page or a command says."""
    labels = Annotation.objects.of(project).filter(superseded=False)
    return {
        "problems": Problem.objects.of(project).count(),
        "solutions": Solution.objects.of(project).count(),
        "labels made here": labels.exclude(member=None).count(),
        "other labels": labels.filter(member=None).count(),
        "batches": project.batches.count(),
        "models": project.model_versions.count(),
        "releases": project.releases.count(),
    }


def _table_bytes(project: Project, table: project_tables.Table) -> int:
    ids = list(project_tables.rows(project, table).values_list("pk", flat=True))
    if not ids:
        return 0
    sample, fields = ids[:: 1 + len(ids) // SAMPLED_ROWS], table._meta.concrete_fields
    texts = [
        field for field in fields if field.get_internal_type() in ("TextField", "CharField", "JSONField")
    ]
    lengths = table._base_manager.filter(pk__in=sample).aggregate(
        **{f"_{f.name}": Sum(Length(Cast(f.name, models.TextField())), default=0) for f in texts}
    )
    return round(len(ids) * (sum(lengths.values()) / len(sample) + BYTES_A_COLUMN * len(fields)))


def of(project: Project) -> dict[str, int]:
    """Bytes for each of `PARTS`. The database's is an estimate, and the caches are this machine's."""
    sizes = Counter(database=sum(_table_bytes(project, table) for table in project_tables.tables()))
    for name in project_files.stored(project):
        folder = name.partition("/")[0]
        sizes[folder if folder in PARTS else "uploads"] += project_files.size(name)
    for path in project_files.caches(project.pk).rglob("*"):
        # A job may rename its files meanwhile.
        with suppress(FileNotFoundError):
            sizes["caches"] += path.stat().st_size if path.is_file() else 0
    return {part: sizes[part] for part in PARTS}
