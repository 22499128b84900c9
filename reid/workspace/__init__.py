"""A workspace: its paths, making one, and its lock."""
