"""Dominators, loops, frequencies and addresses."""
