"""What runs inside the namespaces: the process that starts, breaks and mends the cluster."""
