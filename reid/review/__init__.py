"""What to ask a reviewer: proposed links between tracks, and likely labelling mistakes."""
