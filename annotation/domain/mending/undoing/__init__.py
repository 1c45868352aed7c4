"""Undoing an import: `plan` says what goes, `restoring` and `removing` do it, and `undo` is the job."""
