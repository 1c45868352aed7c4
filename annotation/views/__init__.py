"""The pages: thin ways in to `domain`. `access.requires` states each one's role."""
