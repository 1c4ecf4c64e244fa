"""The passes that put a fast path in front of a library call."""
