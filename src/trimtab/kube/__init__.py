"""Talking to the Kubernetes API server. Knows none of our kinds."""
