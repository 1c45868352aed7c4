"""gunicorn's settings: `gunicorn --config python:annotation.site.gunicorn`."""

import os

from annotation.site.settings import LOGGING

wsgi_app = "annotation.site.wsgi"
# Each worker process has its own rate limits and database connections.
workers = int(os.environ.get("WEB_CONCURRENCY") or 2)
threads = 4
# This is longer than a proxy keeps an idle connection. If gunicorn closed it first, the proxy could send
# a label down the connection just as it closes, and that request would fail.
keepalive = 75
# Its access log would hold the secrets in the addresses of invitations. `log_requests` writes ours.
logconfig_dict = LOGGING | {
    "loggers": {"gunicorn.access": {"level": "ERROR"}, "gunicorn.error": {"level": "INFO"}}
}
