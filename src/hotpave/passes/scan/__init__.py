"""The passes that make several early exits one test: `widen` and `fuse-exits`."""
