"""Scoring embeddings, and all that is decided by their scores."""
