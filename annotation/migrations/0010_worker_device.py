from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0009_deletions_sign_on_webhooks"),
    ]

    operations = [
        migrations.AddField(
            model_name="worker",
            name="device",
            field=models.TextField(blank=True, db_default=""),
        ),
    ]
