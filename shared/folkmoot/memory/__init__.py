"""What agents remember: a projection of a run's log, and retrieval from it."""
