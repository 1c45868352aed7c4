"""Background jobs: how one is declared, queued, claimed, fenced and shared between workers."""
