"""Reading, screening and splitting the user's own crops."""
