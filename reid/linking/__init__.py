"""Which tracks show one person, from their looks, their delays and the reviews."""
