"""Training and embedding in several processes, through torchrun."""
