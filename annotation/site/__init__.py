"""Configuration and processes: settings, URLs, WSGI, Celery, the command line and the supervisor."""
