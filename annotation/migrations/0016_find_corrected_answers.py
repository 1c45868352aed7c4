import json

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F


def find_corrections(apps: Apps, schema_editor: object) -> None:
    """A problem took its answer from the records that it came with. If none has it, it was corrected."""
    records = apps.get_model("annotation", "Annotation").objects.exclude(header="")
    records = records.filter(origin=F("solution__problem__origin")).order_by("pk")
    originals, untouched = {}, set()
    columns = ("solution__problem", "solution__problem__answer", "header")
    for problem, answer, header in records.values_list(*columns).iterator():
        stated = json.loads(header)["question"].get("ground_truth_answer")
        if not isinstance(stated, str | None) or (stated or "").strip() == answer:
            untouched.add(problem)
        elif stated and stated.strip() and stated.isprintable():
            originals.setdefault(problem, stated.strip())
    table = apps.get_model("annotation", "CorrectedAnswer")
    rows = [table(problem_id=pk, original=text) for pk, text in originals.items() if pk not in untouched]
    table.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0015_mending")]

    operations = [migrations.RunPython(find_corrections, migrations.RunPython.noop)]
