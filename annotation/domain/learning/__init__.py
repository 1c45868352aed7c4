"""Training, scoring, evaluating and promoting reward models."""
