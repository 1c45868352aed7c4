"""Pages for background jobs."""
