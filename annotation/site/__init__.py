"""Configuration and entry points: settings, URLs, WSGI, Celery and the command line."""
