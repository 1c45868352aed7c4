"""Members, invitations, passwords and API tokens."""
