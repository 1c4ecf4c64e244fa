"""`hotpave clone`: the clones, selectors and hooks that a user asks for."""
