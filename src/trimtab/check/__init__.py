"""Checks manifests with no cluster: their shape, the planners' own rules, and known traps."""
