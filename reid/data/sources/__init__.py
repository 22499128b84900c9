"""Reading a source: archives, path patterns, manifests and video."""
