"""CPU levels, and the dispatchers between the versions of a function."""
