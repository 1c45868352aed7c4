"""Pages for signing in, the team and API tokens."""
