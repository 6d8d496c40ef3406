# Needs Numaflow, and Trimtab with --workloads=numaflow. Change rpu to see a trial.
apiVersion: numaplane.numaproj.io/v1alpha1
kind: MonoVertexRollout
metadata:
  name: ticker
spec:
  strategy:
    progressive:
      # Wait 5 s. Then, within 120 s, be healthy for 20 s on end.
      assessmentSchedule: "5,120,20,10"
  monoVertex:
    spec:
      scale: {min: 2, max: 4}
      source:
        generator: {rpu: 1, duration: 1s}
      sink:
        log: {}
