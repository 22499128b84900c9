"""params.yaml: its schema, its recipes, reading it and writing it."""
