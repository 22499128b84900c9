"""The two-branch network: its layers, losses, training and use."""
