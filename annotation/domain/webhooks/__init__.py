"""Telling other services of a project's events, in messages signed as Standard Webhooks lays down."""
