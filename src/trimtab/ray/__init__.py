"""The `ray.io/v1` kinds: their types and their planners."""
