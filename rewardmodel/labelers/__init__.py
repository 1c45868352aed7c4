"""Labels from machines. Each gives ratings of leading steps, with None where it cannot decide."""
