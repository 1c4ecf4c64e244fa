"""The pass `divide`, which multiplies by the reciprocal of an invariant divisor."""
