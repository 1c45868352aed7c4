"""What every other package shares: records, errors, progress, validation and settings."""
