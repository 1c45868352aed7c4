from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0002_autolabel_method"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("digest", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("location", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="idle_reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="job",
            name="title",
            field=models.CharField(default="", max_length=100),
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="batch",
            name="strategy",
            field=models.CharField(max_length=20),
        ),
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(max_length=20),
        ),
        migrations.AlterField(
            model_name="task",
            name="reason",
            field=models.CharField(blank=True, max_length=20),
        ),
    ]
