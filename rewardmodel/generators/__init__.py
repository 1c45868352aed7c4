"""Sources of solutions."""
