"""Nodes without containers: a scheduler and any number of kubelets, simulated in one event loop."""
