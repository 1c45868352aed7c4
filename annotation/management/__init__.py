"""The `stepmark` commands: thin ways in to `domain`. `base` gives them `--json`, plain errors and progress."""
