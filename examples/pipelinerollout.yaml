# Needs Numaflow, and Trimtab with --workloads=numaflow. Change rpu to see a trial, and the old pipeline drain.
apiVersion: numaplane.numaproj.io/v1alpha1
kind: ISBServiceRollout
metadata:
  name: buffers
spec:
  interStepBufferService:
    spec:
      # In production, pin the version, keep the default of three replicas and add persistence.
      jetstream: {version: latest, replicas: 1}
---
apiVersion: numaplane.numaproj.io/v1alpha1
kind: PipelineRollout
metadata:
  name: relay
spec:
  strategy:
    progressive:
      assessmentSchedule: "5,120,20,10"
  riders:
    - perVertex: true
      definition:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: budget}
        spec:
          minAvailable: 1
          selector:
            matchLabels:
              numaflow.numaproj.io/pipeline-name: "{{.pipeline-name}}"
              numaflow.numaproj.io/vertex-name: "{{.vertex-name}}"
  pipeline:
    spec:
      interStepBufferServiceName: buffers
      vertices:
        - name: ticks
          scale: {min: 2, max: 4}
          source:
            generator: {rpu: 1, duration: 1s}
        - name: print
          scale: {min: 2, max: 4}
          sink:
            log: {}
      edges:
        - {from: ticks, to: print}
