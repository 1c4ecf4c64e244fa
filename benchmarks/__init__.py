"""Races hotpave against the best builds of clang, GCC and BOLT. Run `python -m benchmarks --help`."""
