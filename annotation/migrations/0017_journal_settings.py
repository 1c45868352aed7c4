from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("annotation", "0016_find_corrected_answers")]

    operations = [migrations.RenameField("importjournal", "mappings", "settings")]
