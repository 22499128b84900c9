"""Feature tables and all that is done with them: scoring, re-ranking, fusion and search."""
