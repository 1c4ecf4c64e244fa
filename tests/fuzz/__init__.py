"""The campaign against wrong code. `make fuzz ARGS=--help` says how to run it."""
