apiVersion: v2
name: trimtab
description: A Kubernetes operator for Ray and Numaflow that heals what it can and says why when it cannot.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
dependencies:
  # A chart of their own, since that is the only way to make CRDs optional that Helm will never delete.
  - name: numaflow-crds
    version: 0.1.0
    condition: numaflow.enabled
