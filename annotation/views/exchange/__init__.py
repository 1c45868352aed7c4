"""Pages for imports, exports and releases."""
