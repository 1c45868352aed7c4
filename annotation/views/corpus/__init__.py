"""Pages for browsing and correcting problems, solutions and labels."""
