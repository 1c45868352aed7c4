"""The database backend for SQLite. Django looks for its `base` module."""
