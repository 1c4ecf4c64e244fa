"""The passes that run iterations side by side in vector lanes: `lockstep`, `vector-reduce` and `narrow`."""
