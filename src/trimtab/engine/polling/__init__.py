"""Requests to pods and for their logs and events, made in the background so that no pass waits."""
