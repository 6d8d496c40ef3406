"""Checks manifests with no cluster: their schema, the planners' own rules, and known traps."""
