"""Taking people out of a workspace: when asked to, and when their footage is old."""
