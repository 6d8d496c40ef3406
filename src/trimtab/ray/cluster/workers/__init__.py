"""Worker groups: scaling, rolling updates and draining."""
