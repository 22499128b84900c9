"""Training the network. `reid.training.fit` is the way in."""
