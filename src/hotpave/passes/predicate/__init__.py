"""The pass `predicate`, which turns unpredictable branches into selects."""
