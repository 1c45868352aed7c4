"""gunicorn's settings: `gunicorn --config python:annotation.site.gunicorn`."""

import os

from annotation.site.settings import LOGGING

wsgi_app = "annotation.site.wsgi"
# Rate limits and database connections are counted for each of these.
workers = int(os.environ.get("WEB_CONCURRENCY") or 2)
threads = 4
# Longer than a proxy keeps an idle connection, or it may send a label down one that is closing.
keepalive = 75
# Its access log would hold the secrets in the addresses of invitations. `log_requests` writes ours.
logconfig_dict = LOGGING | {
    "loggers": {"gunicorn.access": {"level": "ERROR"}, "gunicorn.error": {"level": "INFO"}}
}
