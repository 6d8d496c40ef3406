"""The ways to change or remove a child. What differs between workloads, they leave to `ctx.workload`."""
