"""Give stored jobs their titles, and their parameters the shape that the typed ones have."""

from typing import Any

from django.db import migrations

TITLES = {
    "import": "Import",
    "preview-import": "Preview an import",
    "fetch": "Fetch",
    "release": "Freeze the release",
    "study": "Study",
    "study-shards": "Help with a study",
    "grade": "Grade answers",
    "resplit": "Split again",
    "retrain": "Retrain and select",
    "train": "Train",
    "score": "Score",
    "try": "Score pasted solutions",
    "evaluate": "Evaluate",
    "add-model": "Add a model",
    "autolabel": "Label by machine",
    "sample": "Sample",
    "preview-batch": "Preview a batch",
    "candidates": "Sample candidates",
    "score-shards": "Help to score",
    "sample-shards": "Help to sample",
    "batch": "Open a batch",
}


def _plan(plan: dict[str, Any], names: dict[int, str]) -> dict[str, Any]:
    # The demo stored only a size and a strategy.
    assignees = [names[pk] for pk in plan.get("assignees", ())]
    return {"within": None, **plan, "reduce": plan.get("reduce") or None, "assignees": assignees}


def _upgrade(job: Any, names: dict[int, str]) -> None:
    given = job.parameters
    if job.kind in ("batch", "preview-batch"):
        job.parameters = _plan(given, names)
        if "plan" in job.result:
            job.result["plan"]["assignees"] = _plan(job.result["plan"], names)["assignees"]
    elif job.kind == "retrain":
        given["batch"] = _plan(given["batch"], names)
    elif job.kind == "evaluate":
        given["reduce"] = given["reduce"] or None
    elif job.kind == "autolabel":
        given.pop("maker", None)
        given["method"], given["teacher"] = given.pop("way"), given.pop("model", None)
    elif job.kind == "score" and job.result and given.get("solution"):
        job.result["solution"] = given["solution"]


def upgrade(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("annotation", "Job").objects
    for kind, title in TITLES.items():
        jobs.filter(kind=kind).update(title=title)
    names = dict(apps.get_model("annotation", "Membership").objects.values_list("pk", "user__username"))
    changed = jobs.filter(kind__in=["batch", "preview-batch", "retrain", "evaluate", "autolabel", "score"])
    for job in list(changed.only("kind", "parameters", "result")):
        _upgrade(job, names)
        job.save(update_fields=["parameters", "result"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0003_job_types")]
    operations = [migrations.RunPython(upgrade, migrations.RunPython.noop)]
