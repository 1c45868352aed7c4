"""What language models make for a project: sampled solutions, candidate steps and automatic labels."""
