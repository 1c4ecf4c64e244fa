"""Each command's steps in order."""
