"""MonoVertex, Pipeline and InterStepBufferService, each as a `rollout.workload.Workload`."""
