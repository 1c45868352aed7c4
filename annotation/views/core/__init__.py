"""Pages for projects, their settings and the audit log."""
