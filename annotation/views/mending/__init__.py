"""Pages for mending an import."""
