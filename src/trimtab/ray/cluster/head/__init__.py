"""The head pod: there is exactly one, and each has a name of its own."""
