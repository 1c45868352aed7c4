"""Scores of steps and solutions, and the interface of whatever gives them. No torch."""
