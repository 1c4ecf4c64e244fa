"""The pass `specialize`, which copies code for the values that it usually gets."""
