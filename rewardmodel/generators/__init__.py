"""Generators, the language models whose solutions are sampled, and synthetic practice problems."""
