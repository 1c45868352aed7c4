"""Active learning: which solutions to label next."""
