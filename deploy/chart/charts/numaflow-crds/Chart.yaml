apiVersion: v2
name: numaflow-crds
description: The CRDs of the Numaflow rollouts.
version: 0.1.0
