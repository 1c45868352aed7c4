"""Training and scoring: the only code that imports torch."""
