"""Pages for labeling, batches, gold questions and review."""
