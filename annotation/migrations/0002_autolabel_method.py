from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="annotation",
            name="annotation_by_source",
        ),
        migrations.RenameField(
            model_name="annotation",
            old_name="way",
            new_name="method",
        ),
        migrations.RenameField(
            model_name="annotation",
            old_name="maker",
            new_name="model_name",
        ),
        migrations.AddIndex(
            model_name="annotation",
            index=models.Index(
                fields=["project", "source", "method", "superseded", "origin", "member"],
                name="annotation_by_source",
            ),
        ),
    ]
