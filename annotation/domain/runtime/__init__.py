"""What runs a whole installation: the job runner, the scheduler, backups and the demo."""
