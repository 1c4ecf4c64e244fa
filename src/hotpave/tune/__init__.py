"""The search over variants."""
