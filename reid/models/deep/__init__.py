"""The two-branch network."""
