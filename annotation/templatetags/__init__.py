"""Filters and charts that every template can use."""
