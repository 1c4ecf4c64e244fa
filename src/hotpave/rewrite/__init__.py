"""Region cloning, SSA repair and versioning behind a guard."""
