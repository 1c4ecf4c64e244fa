"""From a build command to a program."""
