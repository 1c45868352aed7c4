"""The `stepmark` commands: thin ways in to `domain`. `base` gives each `--json`, errors and progress."""
