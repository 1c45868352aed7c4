"""The webhooks of a project, and their log."""
