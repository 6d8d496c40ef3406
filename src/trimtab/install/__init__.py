"""What puts the operator into a cluster: its account, its rights and its Deployment."""
