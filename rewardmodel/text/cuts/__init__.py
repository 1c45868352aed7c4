"""The splitter's rules, a module for each version.

Stored models and labels were made for one version's cuts, so a released version never changes.
"""
