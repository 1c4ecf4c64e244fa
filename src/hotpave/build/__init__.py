"""From a program and a recipe to a binary."""
