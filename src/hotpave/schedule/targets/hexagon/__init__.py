"""Hexagon v67: its instructions and packets, and the way in and out of LLVM's machine IR."""
