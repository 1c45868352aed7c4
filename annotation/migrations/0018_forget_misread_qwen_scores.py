from django.apps.registry import Apps
from django.db import migrations

# By their whole names, since other PRMs that were trained from Qwen2.5-Math do need their markers.
QWEN_PRMS = ("qwen2.5-math-prm-7b", "qwen2.5-math-prm-72b", "qwen2.5-math-7b-prm800k")


def forget_scores(apps: Apps, schema_editor: object) -> None:
    """The first release put a stated marker in place of <extra_0>. Jobs compute the missing scores again."""
    external = apps.get_model("annotation", "ModelVersion").objects.filter(origin="external")
    labels = apps.get_model("annotation", "Annotation").objects
    for model in external.exclude(step_marker__in=["", "<extra_0>"]):
        if model.base.rpartition("/")[2].lower() in QWEN_PRMS:
            model.scores.all().delete()
            labels.filter(project__promoted_model=model, dispute__gt=0).update(dispute=0)
            model.step_marker = ""
            model.save(update_fields=["step_marker"])


class Migration(migrations.Migration):
    dependencies = [("annotation", "0017_journal_settings")]

    operations = [migrations.RunPython(forget_scores, migrations.RunPython.noop)]
