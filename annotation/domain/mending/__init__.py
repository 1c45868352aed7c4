"""Mending what was imported: undoing it, changing who made its labels, and correcting its answers."""
