"""The pass `prefetch`, which requests memory ahead of an indirect access."""
