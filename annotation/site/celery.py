import os
from typing import Any

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.site.settings")
# Django's checks load every page, which a worker has no use for.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

# Training gets a queue of its own, so that an import never waits behind it.
DATA_QUEUE = "data"
MODEL_QUEUE = "models"

app = Celery("stepmark", include=["annotation.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = DATA_QUEUE


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Keep Django's logging. Celery sets up its own only if this signal has no receiver."""
