"""Data in and out: imports, exports and releases."""
