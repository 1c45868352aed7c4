"""Pages for training, comparing and evaluating models."""
