"""The user's own data: screening it, and splitting it."""
