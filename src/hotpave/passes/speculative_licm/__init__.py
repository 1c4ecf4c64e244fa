"""The pass `speculative-licm`, which hoists what is invariant along the frequent paths."""
