"""Rollouts of Numaflow workloads, in place of Numaplane. Everything here is pure."""
