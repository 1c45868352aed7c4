from typing import Any

from django.apps.registry import Apps
from django.db import migrations

NO_NAMES = ("", "model", "simulated", "00000000-0000-0000-0000-000000000000")


def _settings(project: Any) -> dict[str, dict[str, Any]]:
    """For each model that judged, how it was last called. No instruction or example was ever sent to one."""
    found = {}
    for job in project.jobs.filter(kind="autolabel").order_by("pk"):
        if job.parameters.get("method") == "judge" and (generator := job.parameters.get("generator")):
            sent = {key: value for key, value in generator.items() if key not in ("instruction", "examples")}
            found[generator["generator_model"]] = sent
    return found


def _name(labeler: str) -> str:
    return "judge" if labeler.strip().partition(":")[0] in NO_NAMES else labeler.strip()[:200]


def name_judges(apps: Apps, schema_editor: object) -> None:
    """A judge's labels that were made here go by its model, and imported ones by their labeler."""
    labels = apps.get_model("annotation", "Annotation").objects
    for project in apps.get_model("annotation", "Project").objects.all():
        theirs, settings = labels.filter(project=project, method="judge"), _settings(project)
        for labeler in set(theirs.filter(model_name="").values_list("labeler", flat=True)):
            theirs.filter(model_name="", labeler=labeler).update(model_name=_name(labeler))
        for name in sorted(set(theirs.values_list("model_name", flat=True))):
            judge, _ = project.judges.get_or_create(name=name)
            if name in settings:
                judge.rubrics.get_or_create(version=1, defaults={"stored_settings": settings[name]})


def unname_judges(apps: Apps, schema_editor: object) -> None:
    imported = apps.get_model("annotation", "Annotation").objects.filter(method="judge").exclude(origin=None)
    for labeler in set(imported.values_list("labeler", flat=True)):
        imported.filter(labeler=labeler, model_name=_name(labeler)).update(model_name="")


def mark_filtered_batches(apps: Apps, schema_editor: object) -> None:
    for batch in apps.get_model("annotation", "Batch").objects.exclude(job=None).select_related("job"):
        if batch.job.parameters.get("within") is not None:
            batch.filtered = True
            batch.save(update_fields=["filtered"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0011_judges")]

    operations = [
        migrations.RunPython(name_judges, unname_judges),
        migrations.RunPython(mark_filtered_batches, migrations.RunPython.noop),
    ]
