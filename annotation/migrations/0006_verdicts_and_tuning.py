import json
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.models import Max, Q

FINISHED = ["solution", "found_error"]


def _passes_an_unrated_flag(document: str) -> bool:
    """Whether a label's path takes a step that is flagged and not rated."""
    for step in json.loads(document)["steps"]:
        chosen = step.get("chosen_completion")
        if step.get("completions") and (chosen is not None or not step.get("human_completion")):
            taken = step["completions"][chosen or 0]
            if taken.get("flagged") and taken.get("rating") is None:
                return True
    return False


def mark_labels_without_a_verdict(apps: Apps, schema_editor: object) -> None:
    labels = apps.get_model("annotation", "Annotation").objects
    labels.exclude(finish_reason__in=FINISHED).update(has_verdict=False)
    flagged = labels.filter(flagged=True, first_error=None).values_list("pk", "document")
    for pk in [pk for pk, document in flagged.iterator() if _passes_an_unrated_flag(document)]:
        labels.filter(pk=pk).update(has_verdict=False)


def _tuned_on_answers(project: Any) -> bool:
    reports = project.evaluations.values_list("report", flat=True)
    by_answers = (report.get("calibration", {}).get("of") == "answers" for report in reports)
    return project.model_versions.filter(origin="trained", kind="orm").exists() or any(by_answers)


def mark_problems_that_tuned_a_model(apps: Apps, schema_editor: object) -> None:
    """Mark the validation problems that a snapshot or an evaluation could have read.

    The snapshots' files may be in a storage that cannot be reached now. So this goes by the dates of the
    labels, and may mark a problem too many.
    """
    problems, solutions, labels = (
        apps.get_model("annotation", name).objects for name in ("Problem", "Solution", "Annotation")
    )
    for project in apps.get_model("annotation", "Project").objects.all():
        uses = (project.snapshots, project.evaluations, project.model_versions.filter(origin="trained"))
        dates = [rows.aggregate(last=Max("created_at"))["last"] for rows in uses]
        if not any(dates):
            continue
        earlier = labels.filter(
            project=project, finish_reason__in=FINISHED, created_at__lte=max(filter(None, dates))
        )
        read = Q(pk__in=earlier.exclude(source="model").values("solution__problem"))
        if _tuned_on_answers(project):
            read |= Q(pk__in=solutions.filter(project=project).exclude(grade="undecided").values("problem"))
        problems.filter(read, project=project, split="validation").update(tuned_on=True)


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0005_gold_and_rulings"),
    ]

    operations = [
        migrations.AddField(
            model_name="annotation",
            name="has_verdict",
            field=models.BooleanField(default=True),
            preserve_default=False,
        ),
        migrations.AddField(model_name="problem", name="tuned_on", field=models.BooleanField(default=False)),
        migrations.RunPython(mark_labels_without_a_verdict, migrations.RunPython.noop),
        migrations.RunPython(mark_problems_that_tuned_a_model, migrations.RunPython.noop),
    ]
