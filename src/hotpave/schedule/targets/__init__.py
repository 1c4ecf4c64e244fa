"""The processors that the scheduler knows."""
