"""Pages for the active-learning loop and the studies."""
