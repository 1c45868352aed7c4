"""Pages for sampling and automatic labels."""
