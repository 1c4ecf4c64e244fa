"""Function clones, selectors, and entry and exit hooks."""
