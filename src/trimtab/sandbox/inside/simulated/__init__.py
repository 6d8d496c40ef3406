"""Nodes without containers: a scheduler and any number of kubelets, played by one event loop."""
