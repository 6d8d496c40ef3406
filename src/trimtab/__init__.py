"""A Kubernetes operator for Ray that heals what it can and says why when it cannot."""
