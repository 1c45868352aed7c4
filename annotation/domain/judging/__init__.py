"""Chat models as judges: their rubrics and verdicts, how they compare with people, and which to accept."""
