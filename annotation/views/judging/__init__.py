"""Pages for judges: comparing them, changing their rubrics, and accepting their verdicts."""
