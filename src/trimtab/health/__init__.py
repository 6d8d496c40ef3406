"""Pure judgements that every kind shares: is this pod lost, and why is it not ready."""
