import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.site.settings")

# Training gets a queue of its own, so that an import never waits behind it.
DATA_QUEUE = "data"
MODEL_QUEUE = "models"

app = Celery("stepmark", include=["annotation.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = DATA_QUEUE
