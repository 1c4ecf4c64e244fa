"""The pass `migrate`, which keeps memory in registers through a loop."""
