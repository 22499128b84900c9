"""The record of what the cameras saw: taking a source in, keeping it, and splitting it."""
