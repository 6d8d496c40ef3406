"""Views of Kubernetes objects, their schemas, and validation. Nothing here does I/O."""
