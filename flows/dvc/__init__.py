"""The table of stages, their plans, and running them under DVC."""
