"""The command lines and files of the cluster's programs, as pure functions."""
