"""The real settings, in a folder of their own. DATABASE_URL still chooses the database."""

import atexit
import os
import shutil
import tempfile

os.environ["STEPMARK_HOME"] = tempfile.mkdtemp(prefix="stepmark-test-")
atexit.register(shutil.rmtree, os.environ["STEPMARK_HOME"], ignore_errors=True)
# The test processes run side by side, where more threads only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Playwright keeps an event loop running in the test's thread.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from annotation.site.settings import *  # noqa: F403
from annotation.site.settings import DATABASES, EMBEDDED_DATABASE, HOME

DATABASES["default"]["CONN_MAX_AGE"] = 0
if EMBEDDED_DATABASE:
    # A file, as in use: an in-memory database locks differently.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
# No worker listens in these tests. Those in tests/stack start real ones, on REDIS_URL if it is set.
CELERY_BROKER_URL = f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
CELERY_BROKER_TRANSPORT_OPTIONS = {}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise every visit to Try would start a process.
WARM_MODEL_GB = 0
WHITENOISE_AUTOREFRESH = True
