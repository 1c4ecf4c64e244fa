"""Machine blocks: their paths, clones and order."""
