"""The passes that form superblocks and enlarge them."""
