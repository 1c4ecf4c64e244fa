"""Programs of the size that people use PGO on, optimized through their own builds."""
