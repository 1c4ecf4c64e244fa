"""The passes that shorten the chains between iterations: `recurrence` and `expand`."""
