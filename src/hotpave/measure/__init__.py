"""Running workloads, comparing results, statistics."""
