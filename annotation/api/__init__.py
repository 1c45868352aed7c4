"""The REST API under /api/v1/: a thin way in to `domain`."""
