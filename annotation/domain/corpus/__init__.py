"""Stored problems, solutions, labels and scores, and the rules for changing them."""
