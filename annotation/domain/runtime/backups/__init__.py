"""The whole installation in one zip file: a manifest, each table as JSON Lines, and the stored files."""
