from django.apps.registry import Apps
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models

MOST_GOLD_PERCENT = 50


def cap_gold(apps: Apps, schema_editor: object) -> None:
    """A batch held 100 solutions by default, so questions a batch carry over as a percentage."""
    projects = apps.get_model("annotation", "Project").objects
    projects.filter(gold_percent__gt=MOST_GOLD_PERCENT).update(gold_percent=MOST_GOLD_PERCENT)


def clear_unused_digests(apps: Apps, schema_editor: object) -> None:
    """Only every-step labels were ever compared on all of their errors, so there is nothing to undo."""
    apps.get_model("annotation", "Annotation").objects.exclude(mode="every-step").update(errors_digest="")


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0004_typed_job_parameters"),
    ]

    operations = [
        migrations.RenameField(model_name="project", old_name="gold_per_batch", new_name="gold_percent"),
        migrations.AlterField(
            model_name="project",
            name="gold_percent",
            field=models.PositiveIntegerField(
                default=10, validators=[MinValueValidator(0), MaxValueValidator(MOST_GOLD_PERCENT)]
            ),
        ),
        # The default lets the column come back when this migration is reversed.
        migrations.AlterField(
            model_name="batch", name="share", field=models.PositiveIntegerField(default=100)
        ),
        migrations.RemoveField(model_name="batch", name="share"),
        migrations.AddField(
            model_name="membership", name="gold_countdown", field=models.PositiveIntegerField(null=True)
        ),
        migrations.AddField(
            model_name="membership", name="paused_by_gold", field=models.BooleanField(default=False)
        ),
        migrations.AddField(
            model_name="snapshot",
            name="omitted",
            field=models.ManyToManyField(related_name="+", to="annotation.annotation"),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(finish_reason="bad_problem"), fields=["member"], name="annotation_reports"
            ),
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                condition=models.Q(standing="upheld"), fields=["solution"], name="annotation_upheld"
            ),
        ),
        migrations.RunPython(cap_gold, migrations.RunPython.noop),
        migrations.RunPython(clear_unused_digests, migrations.RunPython.noop),
    ]
