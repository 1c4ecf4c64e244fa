"""The pass `short-move`, which copies and fills a few bytes without a loop."""
