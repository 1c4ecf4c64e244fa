"""Selective scheduling for VLIW processors. Nothing outside `targets` knows an opcode."""
