"""What projects take on disk, archiving them, and deleting them or their models."""
