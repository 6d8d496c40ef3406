---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayclusters.ray.io
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayCluster
    listKind: RayClusterList
    plural: rayclusters
    singular: raycluster
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: desired workers
      type: integer
      jsonPath: .status.desiredWorkerReplicas
      priority: 0
    - name: available workers
      type: integer
      jsonPath: .status.availableWorkerReplicas
      priority: 0
    - name: cpus
      type: string
      jsonPath: .status.desiredCPU
      priority: 0
    - name: memory
      type: string
      jsonPath: .status.desiredMemory
      priority: 0
    - name: gpus
      type: string
      jsonPath: .status.desiredGPU
      priority: 0
    - name: tpus
      type: string
      jsonPath: .status.desiredTPU
      priority: 1
    - name: status
      type: string
      jsonPath: .status.state
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: head pod IP
      type: string
      jsonPath: .status.head.podIP
      priority: 1
    - name: head service IP
      type: string
      jsonPath: .status.head.serviceIP
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              headGroupSpec:
                type: object
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A pod template. Its first container runs Ray.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          containers:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                ports:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      protocol:
                                        type: string
                                        default: TCP
                          initContainers:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                ports:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      protocol:
                                        type: string
                                        default: TCP
                  rayStartParams:
                    additionalProperties:
                      type: string
                    description: Flags for `ray start`, without their dashes.
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    type: object
                    additionalProperties:
                      type: string
                    description: The Ray resources of each pod, instead of those derived
                      from its limits.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Ray node labels, which are put on the pods too.
                  serviceType:
                    type: string
                    description: The type of the head's Service. The default is a
                      headless one.
                  headService:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Service to start from. Its selector is replaced.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          ports:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                protocol:
                                  type: string
                                  default: TCP
                  enableIngress:
                    type: boolean
                    description: Expose the dashboard through an Ingress, or a Route.
                  ingressOptions:
                    type: object
                    properties:
                      host:
                        type: string
                        description: The host name to serve. The default is any.
                      path:
                        type: string
                        description: The path to serve. The default is /.
                      pathType:
                        type: string
                        enum:
                        - Exact
                        - ImplementationSpecific
                        - Prefix
                        description: How the path matches. The default is Prefix.
                      tls:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: The Ingress's TLS settings.
                    description: Settings for the Ingress that enableIngress makes.
                required:
                - template
                description: The head pod and its Service.
              workerGroupSpecs:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A pod template. Its first container runs Ray.
                      properties:
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            containers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  ports:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        protocol:
                                          type: string
                                          default: TCP
                            initContainers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  ports:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        protocol:
                                          type: string
                                          default: TCP
                    rayStartParams:
                      additionalProperties:
                        type: string
                      description: Flags for `ray start`, without their dashes.
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      type: object
                      additionalProperties:
                        type: string
                      description: The Ray resources of each pod, instead of those
                        derived from its limits.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: Ray node labels, which are put on the pods too.
                    groupName:
                      type: string
                      description: The group's name, unique in the cluster.
                    replicas:
                      type: integer
                      format: int32
                      description: How many to run, held within the two bounds.
                      default: 0
                    minReplicas:
                      type: integer
                      format: int32
                      description: The lower bound of replicas.
                      default: 0
                    maxReplicas:
                      type: integer
                      format: int32
                      description: The upper bound of replicas.
                      default: 2147483647
                    numOfHosts:
                      type: integer
                      format: int32
                      description: Pods per replica. They come and go together.
                      default: 1
                    scaleStrategy:
                      type: object
                      properties:
                        workersToDelete:
                          type: array
                          items:
                            type: string
                          description: Names of pods to delete. Lower replicas too,
                            or they are replaced.
                      description: Which workers to remove.
                    suspend:
                      type: boolean
                      description: Remove this group's pods. Not with autoscaling.
                    idleTimeoutSeconds:
                      type: integer
                      format: int32
                      description: This group's idle timeout. Needs autoscaler v2.
                    priority:
                      type: integer
                      format: int32
                      description: Autoscaler v2 prefers higher groups. Needs Ray
                        2.56.
                      default: 0
                  required:
                  - template
                  - groupName
                  description: A group of identical workers.
                description: The groups of workers.
              rayVersion:
                type: string
                description: The version of Ray in the images.
              suspend:
                type: boolean
                description: true removes every pod. Only an explicit false resumes.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
              enableInTreeAutoscaling:
                type: boolean
                description: Run Ray's autoscaler, which owns replicas.
              headServiceAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: Annotations for the head's Service.
              autoscalerOptions:
                type: object
                properties:
                  version:
                    type: string
                    enum:
                    - v1
                    - v2
                    description: Which autoscaler. When unset, Ray chooses.
                  idleTimeoutSeconds:
                    type: integer
                    format: int32
                    description: How long a worker may idle. The default is 60.
                  upscalingMode:
                    type: string
                    enum:
                    - Aggressive
                    - Conservative
                    - Default
                    description: Conservative limits the pending workers to the present
                      size of the cluster.
                  image:
                    type: string
                    description: The autoscaler's image. The default is the head's.
                  imagePullPolicy:
                    type: string
                    description: When to pull the image. The default is IfNotPresent.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Replaces the default of 500m CPU and 512Mi.
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The container's security context.
                  command:
                    type: array
                    items:
                      type: string
                    description: Replaces the container's command.
                  args:
                    type: array
                    items:
                      type: string
                    description: Replaces the container's arguments.
                  env:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Environment variables to add to the container.
                  envFrom:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Sources of environment variables to add.
                  volumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Volumes of the head pod to mount as well.
                description: Settings for the autoscaler that enableInTreeAutoscaling
                  adds to the head pod.
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - None
                    - Recreate
                    description: Recreate replaces every pod. None, the default, changes
                      only pods that are made later.
                description: What happens to running pods when their template changes.
              authOptions:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - disabled
                    - token
                    description: 'token needs Ray 2.52. When unset, Ray''s own default
                      holds: token from 2.61, disabled before.'
                  secretName:
                    type: string
                    description: A Secret whose auth_token key to use, instead of
                      a generated one.
                  enableK8sTokenAuth:
                    type: boolean
                    description: Accept Kubernetes ServiceAccount tokens instead of
                      a shared one. Needs Ray 2.55.
                description: How Ray authenticates its clients and nodes.
              gcsFaultToleranceOptions:
                type: object
                properties:
                  backend:
                    type: string
                    enum:
                    - redis
                    - rocksdb
                    description: Where the state lives. The default is redis.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: backend is immutable
                  redisAddress:
                    type: string
                    description: Redis, as host:port.
                  redisUsername:
                    type: object
                    properties:
                      value:
                        type: string
                        description: The credential itself.
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Where to find it, such as a secretKeyRef.
                    description: A credential, given as an environment variable's
                      value would be.
                  redisPassword:
                    type: object
                    properties:
                      value:
                        type: string
                        description: The credential itself.
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Where to find it, such as a secretKeyRef.
                    description: A credential, given as an environment variable's
                      value would be.
                  externalStorageNamespace:
                    type: string
                    description: The prefix of this cluster's keys in Redis. The default
                      is the cluster's UID.
                  storage:
                    type: object
                    properties:
                      claimName:
                        type: string
                        description: An existing claim. Excludes size, storageClassName
                          and accessModes.
                      size:
                        x-kubernetes-int-or-string: true
                        description: The size of the claim to make. The default is
                          1Gi.
                      storageClassName:
                        type: string
                        description: The storage class of the claim to make.
                      accessModes:
                        type: array
                        items:
                          type: string
                        description: Its access modes. The default is ReadWriteOnce.
                      subPath:
                        type: string
                        description: A folder of the volume to use instead of its
                          root.
                      deletionPolicy:
                        type: string
                        enum:
                        - DeleteWithCluster
                        - Retain
                        description: Whether the claim goes with the cluster, as by
                          default.
                    description: The volume of the rocksdb backend.
                description: Keeps the head's state outside its pod, so that workers
                  and actors outlive a head.
              historyServerOptions:
                type: object
                properties:
                  collectorOptions:
                    type: object
                    properties:
                      image:
                        type: string
                        description: The collector's image. Required.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default requests and limits.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                    description: The sidecar that saves each pod's logs and events.
                description: Saves what Ray's history server needs to show a cluster
                  after it has gone.
              networkPolicy:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - DenyAll
                    - DenyAllEgress
                    - DenyAllIngress
                    description: Which directions to deny.
                    default: DenyAll
                  head:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy ingress rules to add.
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy egress rules to add. DNS needs
                          one.
                    description: Exceptions to the denial.
                  worker:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy ingress rules to add.
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy egress rules to add. DNS needs
                          one.
                    description: Exceptions to the denial.
                  workerGroups:
                    type: array
                    items:
                      type: object
                      properties:
                        ingressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: NetworkPolicy ingress rules to add.
                        egressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: NetworkPolicy egress rules to add. DNS needs
                            one.
                        groupName:
                          type: string
                          description: The group's name in workerGroupSpecs.
                      required:
                      - groupName
                      description: Exceptions for one worker group.
                    description: Replaces worker for the named groups.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - groupName
                description: Isolates the cluster with NetworkPolicies. Its own pods
                  can always reach each other.
              tlsOptions:
                type: object
                properties:
                  enabled:
                    type: boolean
                    description: Issue certificates through cert-manager, and use
                      them.
                description: Mutual TLS between Ray's processes.
            required:
            - headGroupSpec
            description: The cluster that you want.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              state:
                type: string
                description: ready from the first time that all pods were, until suspended.
              reason:
                type: string
                description: 'Unused: see the Ready condition.'
              stateTransitionTimes:
                type: object
                additionalProperties:
                  type: string
                  format: date-time
                description: When each state was last entered.
              lastUpdateTime:
                type: string
                format: date-time
                description: When this status last changed.
                nullable: true
              head:
                type: object
                properties:
                  podName:
                    type: string
                    description: The head pod's name.
                  podIP:
                    type: string
                    description: The head pod's address.
                  serviceName:
                    type: string
                    description: The name of the head's Service.
                  serviceIP:
                    type: string
                    description: The Service's address, or the pod's if it is headless.
                description: Where the head is.
              endpoints:
                type: object
                additionalProperties:
                  type: string
                description: The head Service's node ports, or else target ports.
              desiredWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods there should be.
              minWorkerReplicas:
                type: integer
                format: int32
                description: The fewest worker pods that the bounds allow.
              maxWorkerReplicas:
                type: integer
                format: int32
                description: The most worker pods that the bounds allow.
              availableWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods are running.
              readyWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods are ready.
              desiredCPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredMemory:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredGPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredTPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              lastValidSpec:
                type: string
                description: Compressed. It is used while the spec is invalid.
            description: The cluster as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: 'A Ray cluster: one head pod and any number of groups of workers.'
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: desired workers
      type: integer
      jsonPath: .status.desiredWorkerReplicas
      priority: 0
    - name: available workers
      type: integer
      jsonPath: .status.availableWorkerReplicas
      priority: 0
    - name: cpus
      type: string
      jsonPath: .status.desiredCPU
      priority: 0
    - name: memory
      type: string
      jsonPath: .status.desiredMemory
      priority: 0
    - name: gpus
      type: string
      jsonPath: .status.desiredGPU
      priority: 0
    - name: tpus
      type: string
      jsonPath: .status.desiredTPU
      priority: 1
    - name: status
      type: string
      jsonPath: .status.state
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: head pod IP
      type: string
      jsonPath: .status.head.podIP
      priority: 1
    - name: head service IP
      type: string
      jsonPath: .status.head.serviceIP
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              headGroupSpec:
                type: object
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A pod template. Its first container runs Ray.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          containers:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                ports:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      protocol:
                                        type: string
                                        default: TCP
                          initContainers:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                ports:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      protocol:
                                        type: string
                                        default: TCP
                  rayStartParams:
                    additionalProperties:
                      type: string
                    description: Flags for `ray start`, without their dashes.
                    x-kubernetes-preserve-unknown-fields: true
                  resources:
                    type: object
                    additionalProperties:
                      type: string
                    description: The Ray resources of each pod, instead of those derived
                      from its limits.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Ray node labels, which are put on the pods too.
                  serviceType:
                    type: string
                    description: The type of the head's Service. The default is a
                      headless one.
                  headService:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Service to start from. Its selector is replaced.
                    properties:
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          ports:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                protocol:
                                  type: string
                                  default: TCP
                  enableIngress:
                    type: boolean
                    description: Expose the dashboard through an Ingress, or a Route.
                  ingressOptions:
                    type: object
                    properties:
                      host:
                        type: string
                        description: The host name to serve. The default is any.
                      path:
                        type: string
                        description: The path to serve. The default is /.
                      pathType:
                        type: string
                        enum:
                        - Exact
                        - ImplementationSpecific
                        - Prefix
                        description: How the path matches. The default is Prefix.
                      tls:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: The Ingress's TLS settings.
                    description: Settings for the Ingress that enableIngress makes.
                required:
                - template
                description: The head pod and its Service.
              workerGroupSpecs:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A pod template. Its first container runs Ray.
                      properties:
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            containers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  ports:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        protocol:
                                          type: string
                                          default: TCP
                            initContainers:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  ports:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        protocol:
                                          type: string
                                          default: TCP
                    rayStartParams:
                      additionalProperties:
                        type: string
                      description: Flags for `ray start`, without their dashes.
                      x-kubernetes-preserve-unknown-fields: true
                    resources:
                      type: object
                      additionalProperties:
                        type: string
                      description: The Ray resources of each pod, instead of those
                        derived from its limits.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: Ray node labels, which are put on the pods too.
                    groupName:
                      type: string
                      description: The group's name, unique in the cluster.
                    replicas:
                      type: integer
                      format: int32
                      description: How many to run, held within the two bounds.
                      default: 0
                    minReplicas:
                      type: integer
                      format: int32
                      description: The lower bound of replicas.
                      default: 0
                    maxReplicas:
                      type: integer
                      format: int32
                      description: The upper bound of replicas.
                      default: 2147483647
                    numOfHosts:
                      type: integer
                      format: int32
                      description: Pods per replica. They come and go together.
                      default: 1
                    scaleStrategy:
                      type: object
                      properties:
                        workersToDelete:
                          type: array
                          items:
                            type: string
                          description: Names of pods to delete. Lower replicas too,
                            or they are replaced.
                      description: Which workers to remove.
                    suspend:
                      type: boolean
                      description: Remove this group's pods. Not with autoscaling.
                    idleTimeoutSeconds:
                      type: integer
                      format: int32
                      description: This group's idle timeout. Needs autoscaler v2.
                    priority:
                      type: integer
                      format: int32
                      description: Autoscaler v2 prefers higher groups. Needs Ray
                        2.56.
                      default: 0
                  required:
                  - template
                  - groupName
                  description: A group of identical workers.
                description: The groups of workers.
              rayVersion:
                type: string
                description: The version of Ray in the images.
              suspend:
                type: boolean
                description: true removes every pod. Only an explicit false resumes.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
              enableInTreeAutoscaling:
                type: boolean
                description: Run Ray's autoscaler, which owns replicas.
              headServiceAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: Annotations for the head's Service.
              autoscalerOptions:
                type: object
                properties:
                  version:
                    type: string
                    enum:
                    - v1
                    - v2
                    description: Which autoscaler. When unset, Ray chooses.
                  idleTimeoutSeconds:
                    type: integer
                    format: int32
                    description: How long a worker may idle. The default is 60.
                  upscalingMode:
                    type: string
                    enum:
                    - Aggressive
                    - Conservative
                    - Default
                    description: Conservative limits the pending workers to the present
                      size of the cluster.
                  image:
                    type: string
                    description: The autoscaler's image. The default is the head's.
                  imagePullPolicy:
                    type: string
                    description: When to pull the image. The default is IfNotPresent.
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Replaces the default of 500m CPU and 512Mi.
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The container's security context.
                  command:
                    type: array
                    items:
                      type: string
                    description: Replaces the container's command.
                  args:
                    type: array
                    items:
                      type: string
                    description: Replaces the container's arguments.
                  env:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Environment variables to add to the container.
                  envFrom:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Sources of environment variables to add.
                  volumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    description: Volumes of the head pod to mount as well.
                description: Settings for the autoscaler that enableInTreeAutoscaling
                  adds to the head pod.
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - None
                    - Recreate
                    description: Recreate replaces every pod. None, the default, changes
                      only pods that are made later.
                description: What happens to running pods when their template changes.
              authOptions:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - disabled
                    - token
                    description: 'token needs Ray 2.52. When unset, Ray''s own default
                      holds: token from 2.61, disabled before.'
                  secretName:
                    type: string
                    description: A Secret whose auth_token key to use, instead of
                      a generated one.
                  enableK8sTokenAuth:
                    type: boolean
                    description: Accept Kubernetes ServiceAccount tokens instead of
                      a shared one. Needs Ray 2.55.
                description: How Ray authenticates its clients and nodes.
              gcsFaultToleranceOptions:
                type: object
                properties:
                  backend:
                    type: string
                    enum:
                    - redis
                    - rocksdb
                    description: Where the state lives. The default is redis.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: backend is immutable
                  redisAddress:
                    type: string
                    description: Redis, as host:port.
                  redisUsername:
                    type: object
                    properties:
                      value:
                        type: string
                        description: The credential itself.
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Where to find it, such as a secretKeyRef.
                    description: A credential, given as an environment variable's
                      value would be.
                  redisPassword:
                    type: object
                    properties:
                      value:
                        type: string
                        description: The credential itself.
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Where to find it, such as a secretKeyRef.
                    description: A credential, given as an environment variable's
                      value would be.
                  externalStorageNamespace:
                    type: string
                    description: The prefix of this cluster's keys in Redis. The default
                      is the cluster's UID.
                  storage:
                    type: object
                    properties:
                      claimName:
                        type: string
                        description: An existing claim. Excludes size, storageClassName
                          and accessModes.
                      size:
                        x-kubernetes-int-or-string: true
                        description: The size of the claim to make. The default is
                          1Gi.
                      storageClassName:
                        type: string
                        description: The storage class of the claim to make.
                      accessModes:
                        type: array
                        items:
                          type: string
                        description: Its access modes. The default is ReadWriteOnce.
                      subPath:
                        type: string
                        description: A folder of the volume to use instead of its
                          root.
                      deletionPolicy:
                        type: string
                        enum:
                        - DeleteWithCluster
                        - Retain
                        description: Whether the claim goes with the cluster, as by
                          default.
                    description: The volume of the rocksdb backend.
                description: Keeps the head's state outside its pod, so that workers
                  and actors outlive a head.
              historyServerOptions:
                type: object
                properties:
                  collectorOptions:
                    type: object
                    properties:
                      image:
                        type: string
                        description: The collector's image. Required.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default requests and limits.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                    description: The sidecar that saves each pod's logs and events.
                description: Saves what Ray's history server needs to show a cluster
                  after it has gone.
              networkPolicy:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - DenyAll
                    - DenyAllEgress
                    - DenyAllIngress
                    description: Which directions to deny.
                    default: DenyAll
                  head:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy ingress rules to add.
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy egress rules to add. DNS needs
                          one.
                    description: Exceptions to the denial.
                  worker:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy ingress rules to add.
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: NetworkPolicy egress rules to add. DNS needs
                          one.
                    description: Exceptions to the denial.
                  workerGroups:
                    type: array
                    items:
                      type: object
                      properties:
                        ingressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: NetworkPolicy ingress rules to add.
                        egressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: NetworkPolicy egress rules to add. DNS needs
                            one.
                        groupName:
                          type: string
                          description: The group's name in workerGroupSpecs.
                      required:
                      - groupName
                      description: Exceptions for one worker group.
                    description: Replaces worker for the named groups.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - groupName
                description: Isolates the cluster with NetworkPolicies. Its own pods
                  can always reach each other.
              tlsOptions:
                type: object
                properties:
                  enabled:
                    type: boolean
                    description: Issue certificates through cert-manager, and use
                      them.
                description: Mutual TLS between Ray's processes.
            required:
            - headGroupSpec
            description: The cluster that you want.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              state:
                type: string
                description: ready from the first time that all pods were, until suspended.
              reason:
                type: string
                description: 'Unused: see the Ready condition.'
              stateTransitionTimes:
                type: object
                additionalProperties:
                  type: string
                  format: date-time
                description: When each state was last entered.
              lastUpdateTime:
                type: string
                format: date-time
                description: When this status last changed.
                nullable: true
              head:
                type: object
                properties:
                  podName:
                    type: string
                    description: The head pod's name.
                  podIP:
                    type: string
                    description: The head pod's address.
                  serviceName:
                    type: string
                    description: The name of the head's Service.
                  serviceIP:
                    type: string
                    description: The Service's address, or the pod's if it is headless.
                description: Where the head is.
              endpoints:
                type: object
                additionalProperties:
                  type: string
                description: The head Service's node ports, or else target ports.
              desiredWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods there should be.
              minWorkerReplicas:
                type: integer
                format: int32
                description: The fewest worker pods that the bounds allow.
              maxWorkerReplicas:
                type: integer
                format: int32
                description: The most worker pods that the bounds allow.
              availableWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods are running.
              readyWorkerReplicas:
                type: integer
                format: int32
                description: How many worker pods are ready.
              desiredCPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredMemory:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredGPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              desiredTPU:
                x-kubernetes-int-or-string: true
                description: The sum over all desired pods of requests, or else limits.
              lastValidSpec:
                type: string
                description: Compressed. It is used while the spec is invalid.
            description: The cluster as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: 'A Ray cluster: one head pod and any number of groups of workers.'
    deprecated: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayjobs.ray.io
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayJob
    listKind: RayJobList
    plural: rayjobs
    singular: rayjob
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: job status
      type: string
      jsonPath: .status.jobStatus
      priority: 0
    - name: deployment status
      type: string
      jsonPath: .status.jobDeploymentStatus
      priority: 0
    - name: ray cluster name
      type: string
      jsonPath: .status.rayClusterName
      priority: 0
    - name: start time
      type: string
      jsonPath: .status.startTime
      priority: 0
    - name: end time
      type: string
      jsonPath: .status.endTime
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              entrypoint:
                type: string
                description: The shell command, which reaches Ray unchanged.
              rayClusterSpec:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A pod template. Its first container runs Ray.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                              initContainers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                      rayStartParams:
                        additionalProperties:
                          type: string
                        description: Flags for `ray start`, without their dashes.
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                        description: The Ray resources of each pod, instead of those
                          derived from its limits.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Ray node labels, which are put on the pods too.
                      serviceType:
                        type: string
                        description: The type of the head's Service. The default is
                          a headless one.
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Service to start from. Its selector is replaced.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              ports:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    protocol:
                                      type: string
                                      default: TCP
                      enableIngress:
                        type: boolean
                        description: Expose the dashboard through an Ingress, or a
                          Route.
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                            description: The host name to serve. The default is any.
                          path:
                            type: string
                            description: The path to serve. The default is /.
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                            description: How the path matches. The default is Prefix.
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: The Ingress's TLS settings.
                        description: Settings for the Ingress that enableIngress makes.
                    required:
                    - template
                    description: The head pod and its Service.
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: A pod template. Its first container runs Ray.
                          properties:
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                containers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                                initContainers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                        rayStartParams:
                          additionalProperties:
                            type: string
                          description: Flags for `ray start`, without their dashes.
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                          description: The Ray resources of each pod, instead of those
                            derived from its limits.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Ray node labels, which are put on the pods
                            too.
                        groupName:
                          type: string
                          description: The group's name, unique in the cluster.
                        replicas:
                          type: integer
                          format: int32
                          description: How many to run, held within the two bounds.
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          description: The lower bound of replicas.
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          description: The upper bound of replicas.
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          description: Pods per replica. They come and go together.
                          default: 1
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                              description: Names of pods to delete. Lower replicas
                                too, or they are replaced.
                          description: Which workers to remove.
                        suspend:
                          type: boolean
                          description: Remove this group's pods. Not with autoscaling.
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                          description: This group's idle timeout. Needs autoscaler
                            v2.
                        priority:
                          type: integer
                          format: int32
                          description: Autoscaler v2 prefers higher groups. Needs
                            Ray 2.56.
                          default: 0
                      required:
                      - template
                      - groupName
                      description: A group of identical workers.
                    description: The groups of workers.
                  rayVersion:
                    type: string
                    description: The version of Ray in the images.
                  suspend:
                    type: boolean
                    description: true removes every pod. Only an explicit false resumes.
                  managedBy:
                    type: string
                    enum:
                    - kueue.x-k8s.io/multikueue
                    - ray.io/kuberay-operator
                    description: The controller in charge. Trimtab leaves MultiKueue's
                      objects alone.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: managedBy is immutable
                  enableInTreeAutoscaling:
                    type: boolean
                    description: Run Ray's autoscaler, which owns replicas.
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations for the head's Service.
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                        description: Which autoscaler. When unset, Ray chooses.
                      idleTimeoutSeconds:
                        type: integer
                        format: int32
                        description: How long a worker may idle. The default is 60.
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                        description: Conservative limits the pending workers to the
                          present size of the cluster.
                      image:
                        type: string
                        description: The autoscaler's image. The default is the head's.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default of 500m CPU and 512Mi.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The container's security context.
                      command:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's command.
                      args:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's arguments.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Sources of environment variables to add.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Volumes of the head pod to mount as well.
                    description: Settings for the autoscaler that enableInTreeAutoscaling
                      adds to the head pod.
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                        description: Recreate replaces every pod. None, the default,
                          changes only pods that are made later.
                    description: What happens to running pods when their template
                      changes.
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                        description: 'token needs Ray 2.52. When unset, Ray''s own
                          default holds: token from 2.61, disabled before.'
                      secretName:
                        type: string
                        description: A Secret whose auth_token key to use, instead
                          of a generated one.
                      enableK8sTokenAuth:
                        type: boolean
                        description: Accept Kubernetes ServiceAccount tokens instead
                          of a shared one. Needs Ray 2.55.
                    description: How Ray authenticates its clients and nodes.
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                        description: Where the state lives. The default is redis.
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: backend is immutable
                      redisAddress:
                        type: string
                        description: Redis, as host:port.
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      externalStorageNamespace:
                        type: string
                        description: The prefix of this cluster's keys in Redis. The
                          default is the cluster's UID.
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                            description: An existing claim. Excludes size, storageClassName
                              and accessModes.
                          size:
                            x-kubernetes-int-or-string: true
                            description: The size of the claim to make. The default
                              is 1Gi.
                          storageClassName:
                            type: string
                            description: The storage class of the claim to make.
                          accessModes:
                            type: array
                            items:
                              type: string
                            description: Its access modes. The default is ReadWriteOnce.
                          subPath:
                            type: string
                            description: A folder of the volume to use instead of
                              its root.
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                            description: Whether the claim goes with the cluster,
                              as by default.
                        description: The volume of the rocksdb backend.
                    description: Keeps the head's state outside its pod, so that workers
                      and actors outlive a head.
                  historyServerOptions:
                    type: object
                    properties:
                      collectorOptions:
                        type: object
                        properties:
                          image:
                            type: string
                            description: The collector's image. Required.
                          imagePullPolicy:
                            type: string
                            description: When to pull the image. The default is IfNotPresent.
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Replaces the default requests and limits.
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Environment variables to add to the container.
                        description: The sidecar that saves each pod's logs and events.
                    description: Saves what Ray's history server needs to show a cluster
                      after it has gone.
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        description: Which directions to deny.
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy ingress rules to add.
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy egress rules to add. DNS
                                needs one.
                            groupName:
                              type: string
                              description: The group's name in workerGroupSpecs.
                          required:
                          - groupName
                          description: Exceptions for one worker group.
                        description: Replaces worker for the named groups.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - groupName
                    description: Isolates the cluster with NetworkPolicies. Its own
                      pods can always reach each other.
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Issue certificates through cert-manager, and
                          use them.
                    description: Mutual TLS between Ray's processes.
                required:
                - headGroupSpec
                description: The cluster that you want.
              clusterSelector:
                type: object
                additionalProperties:
                  type: string
                description: Key ray.io/cluster names a cluster to run on.
              submissionMode:
                type: string
                enum:
                - HTTPMode
                - InteractiveMode
                - K8sJobMode
                - SidecarMode
                description: Who submits the job to Ray.
                default: K8sJobMode
              runtimeEnvYAML:
                type: string
                description: Ray's runtime environment.
              metadata:
                type: object
                additionalProperties:
                  type: string
                description: Stored with the job in Ray.
              jobId:
                type: string
                description: Ray's submission id. The default is generated.
              entrypointNumCpus:
                type: number
                description: CPUs to reserve for the entrypoint.
              entrypointNumGpus:
                type: number
                description: GPUs to reserve for the entrypoint.
              entrypointResources:
                type: string
                description: 'Other resources to reserve, such as {"disk": 1}.'
              submitterPodTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The submitter's pod, in K8sJobMode.
              submitterConfig:
                type: object
                properties:
                  backoffLimit:
                    type: integer
                    format: int32
                    description: How often a failed submitter pod is replaced. The
                      default is 2.
                description: The submitter's Job.
              backoffLimit:
                type: integer
                format: int32
                description: How often to try again, each time on a new cluster.
                default: 0
              activeDeadlineSeconds:
                type: integer
                format: int32
                description: How long an attempt may take.
              preRunningDeadlineSeconds:
                type: integer
                format: int32
                description: How long an attempt may take to reach Running.
                minimum: 1
              shutdownAfterJobFinishes:
                type: boolean
                description: Delete the cluster at the end.
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                description: How long after the end to do that.
                default: 0
              deletionStrategy:
                type: object
                properties:
                  onSuccess:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteCluster
                        - DeleteNone
                        - DeleteSelf
                        - DeleteWorkers
                        description: What to delete.
                    description: What to delete, ttlSecondsAfterFinished after the
                      end.
                  onFailure:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteCluster
                        - DeleteNone
                        - DeleteSelf
                        - DeleteWorkers
                        description: What to delete.
                    description: What to delete, ttlSecondsAfterFinished after the
                      end.
                  deletionRules:
                    type: array
                    items:
                      type: object
                      properties:
                        policy:
                          type: string
                          enum:
                          - DeleteCluster
                          - DeleteNone
                          - DeleteSelf
                          - DeleteWorkers
                          description: What to delete.
                        condition:
                          type: object
                          properties:
                            jobStatus:
                              type: string
                              enum:
                              - FAILED
                              - SUCCEEDED
                              description: How Ray says that it ended.
                            jobDeploymentStatus:
                              type: string
                              enum:
                              - Failed
                              description: It failed, for any reason.
                            ttlSeconds:
                              type: integer
                              format: int32
                              description: How long after the end.
                              default: 0
                              minimum: 0
                          description: When a rule applies. Set one of the two statuses.
                      required:
                      - policy
                      - condition
                      description: One step of the clean-up.
                    description: Of those that are due, the harshest wins.
                description: 'What to delete after the end: both onSuccess and onFailure,
                  or else deletionRules.'
              suspend:
                type: boolean
                description: Give up the cluster. Resuming starts afresh, and uses
                  no retry.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
            description: The job that you want to run.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              jobDeploymentStatus:
                type: string
                description: Where it is in its lifecycle.
              jobStatus:
                type: string
                description: 'As Ray reports it: PENDING, RUNNING, STOPPED, SUCCEEDED
                  or FAILED.'
              reason:
                type: string
                description: Why it failed, in one word, for programs.
              message:
                type: string
                description: What it is waiting for, or why it failed.
              jobId:
                type: string
                description: This attempt's submission id.
              rayClusterName:
                type: string
                description: This attempt's cluster.
              dashboardURL:
                type: string
                description: The host and port of that cluster's dashboard.
              startTime:
                type: string
                format: date-time
                description: When this attempt began.
              endTime:
                type: string
                format: date-time
                description: When it became Complete or Failed.
              succeeded:
                type: integer
                format: int32
                description: How many attempts succeeded.
                default: 0
              failed:
                type: integer
                format: int32
                description: How many attempts failed.
                default: 0
              rayJobInfo:
                type: object
                properties:
                  startTime:
                    type: string
                    format: date-time
                    description: When Ray took the job.
                  endTime:
                    type: string
                    format: date-time
                    description: When it ended in Ray.
                description: Ray's own times.
              rayClusterStatus:
                type: object
                properties:
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          type: string
                          description: What the fact is about.
                        status:
                          type: string
                          enum:
                          - 'False'
                          - 'True'
                          - Unknown
                          description: Whether it holds.
                        reason:
                          type: string
                          description: Why, in one word, for programs.
                        message:
                          type: string
                          description: Why, and what to do, for people.
                        lastTransitionTime:
                          type: string
                          format: date-time
                          description: When the status last changed.
                        observedGeneration:
                          type: integer
                          format: int64
                          description: The generation that it is about.
                      required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                      description: One fact about the object.
                    description: Ready is the live truth, and says why not.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - type
                  causes:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        messageHash:
                          type: string
                          description: Of that message. If it differs, this entry
                            is out of date.
                        wait:
                          type: boolean
                          description: True for ordinary progress, false for a fault.
                        advice:
                          type: string
                          description: The next step.
                        pod:
                          type: string
                          description: The pod that it is about.
                        container:
                          type: string
                          description: The container that it is about.
                        node:
                          type: string
                          description: The node that it is about.
                        field:
                          type: string
                          description: The field of the manifest that it is about.
                        detail:
                          type: string
                          description: What Kubernetes said.
                        quote:
                          type: string
                          description: The error that was recognised in the container's
                            log.
                      description: What a condition's message says, for programs.
                    description: By the type of the condition.
                  observedGeneration:
                    type: integer
                    format: int64
                    description: The generation that this is about.
                  state:
                    type: string
                    description: ready from the first time that all pods were, until
                      suspended.
                  reason:
                    type: string
                    description: 'Unused: see the Ready condition.'
                  stateTransitionTimes:
                    type: object
                    additionalProperties:
                      type: string
                      format: date-time
                    description: When each state was last entered.
                  lastUpdateTime:
                    type: string
                    format: date-time
                    description: When this status last changed.
                    nullable: true
                  head:
                    type: object
                    properties:
                      podName:
                        type: string
                        description: The head pod's name.
                      podIP:
                        type: string
                        description: The head pod's address.
                      serviceName:
                        type: string
                        description: The name of the head's Service.
                      serviceIP:
                        type: string
                        description: The Service's address, or the pod's if it is
                          headless.
                    description: Where the head is.
                  endpoints:
                    type: object
                    additionalProperties:
                      type: string
                    description: The head Service's node ports, or else target ports.
                  desiredWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods there should be.
                  minWorkerReplicas:
                    type: integer
                    format: int32
                    description: The fewest worker pods that the bounds allow.
                  maxWorkerReplicas:
                    type: integer
                    format: int32
                    description: The most worker pods that the bounds allow.
                  availableWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods are running.
                  readyWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods are ready.
                  desiredCPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredMemory:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredGPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredTPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  lastValidSpec:
                    type: string
                    description: Compressed. It is used while the spec is invalid.
                description: The cluster as it is.
              jobStatusCheckFailureStartTime:
                type: string
                format: date-time
                description: Since when Ray's dashboard has not answered.
            description: The job as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: A Ray job, with a cluster of its own or on one that exists.
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: job status
      type: string
      jsonPath: .status.jobStatus
      priority: 0
    - name: deployment status
      type: string
      jsonPath: .status.jobDeploymentStatus
      priority: 0
    - name: ray cluster name
      type: string
      jsonPath: .status.rayClusterName
      priority: 0
    - name: start time
      type: string
      jsonPath: .status.startTime
      priority: 0
    - name: end time
      type: string
      jsonPath: .status.endTime
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              entrypoint:
                type: string
                description: The shell command, which reaches Ray unchanged.
              rayClusterSpec:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A pod template. Its first container runs Ray.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                              initContainers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                      rayStartParams:
                        additionalProperties:
                          type: string
                        description: Flags for `ray start`, without their dashes.
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                        description: The Ray resources of each pod, instead of those
                          derived from its limits.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Ray node labels, which are put on the pods too.
                      serviceType:
                        type: string
                        description: The type of the head's Service. The default is
                          a headless one.
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Service to start from. Its selector is replaced.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              ports:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    protocol:
                                      type: string
                                      default: TCP
                      enableIngress:
                        type: boolean
                        description: Expose the dashboard through an Ingress, or a
                          Route.
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                            description: The host name to serve. The default is any.
                          path:
                            type: string
                            description: The path to serve. The default is /.
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                            description: How the path matches. The default is Prefix.
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: The Ingress's TLS settings.
                        description: Settings for the Ingress that enableIngress makes.
                    required:
                    - template
                    description: The head pod and its Service.
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: A pod template. Its first container runs Ray.
                          properties:
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                containers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                                initContainers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                        rayStartParams:
                          additionalProperties:
                            type: string
                          description: Flags for `ray start`, without their dashes.
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                          description: The Ray resources of each pod, instead of those
                            derived from its limits.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Ray node labels, which are put on the pods
                            too.
                        groupName:
                          type: string
                          description: The group's name, unique in the cluster.
                        replicas:
                          type: integer
                          format: int32
                          description: How many to run, held within the two bounds.
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          description: The lower bound of replicas.
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          description: The upper bound of replicas.
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          description: Pods per replica. They come and go together.
                          default: 1
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                              description: Names of pods to delete. Lower replicas
                                too, or they are replaced.
                          description: Which workers to remove.
                        suspend:
                          type: boolean
                          description: Remove this group's pods. Not with autoscaling.
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                          description: This group's idle timeout. Needs autoscaler
                            v2.
                        priority:
                          type: integer
                          format: int32
                          description: Autoscaler v2 prefers higher groups. Needs
                            Ray 2.56.
                          default: 0
                      required:
                      - template
                      - groupName
                      description: A group of identical workers.
                    description: The groups of workers.
                  rayVersion:
                    type: string
                    description: The version of Ray in the images.
                  suspend:
                    type: boolean
                    description: true removes every pod. Only an explicit false resumes.
                  managedBy:
                    type: string
                    enum:
                    - kueue.x-k8s.io/multikueue
                    - ray.io/kuberay-operator
                    description: The controller in charge. Trimtab leaves MultiKueue's
                      objects alone.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: managedBy is immutable
                  enableInTreeAutoscaling:
                    type: boolean
                    description: Run Ray's autoscaler, which owns replicas.
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations for the head's Service.
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                        description: Which autoscaler. When unset, Ray chooses.
                      idleTimeoutSeconds:
                        type: integer
                        format: int32
                        description: How long a worker may idle. The default is 60.
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                        description: Conservative limits the pending workers to the
                          present size of the cluster.
                      image:
                        type: string
                        description: The autoscaler's image. The default is the head's.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default of 500m CPU and 512Mi.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The container's security context.
                      command:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's command.
                      args:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's arguments.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Sources of environment variables to add.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Volumes of the head pod to mount as well.
                    description: Settings for the autoscaler that enableInTreeAutoscaling
                      adds to the head pod.
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                        description: Recreate replaces every pod. None, the default,
                          changes only pods that are made later.
                    description: What happens to running pods when their template
                      changes.
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                        description: 'token needs Ray 2.52. When unset, Ray''s own
                          default holds: token from 2.61, disabled before.'
                      secretName:
                        type: string
                        description: A Secret whose auth_token key to use, instead
                          of a generated one.
                      enableK8sTokenAuth:
                        type: boolean
                        description: Accept Kubernetes ServiceAccount tokens instead
                          of a shared one. Needs Ray 2.55.
                    description: How Ray authenticates its clients and nodes.
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                        description: Where the state lives. The default is redis.
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: backend is immutable
                      redisAddress:
                        type: string
                        description: Redis, as host:port.
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      externalStorageNamespace:
                        type: string
                        description: The prefix of this cluster's keys in Redis. The
                          default is the cluster's UID.
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                            description: An existing claim. Excludes size, storageClassName
                              and accessModes.
                          size:
                            x-kubernetes-int-or-string: true
                            description: The size of the claim to make. The default
                              is 1Gi.
                          storageClassName:
                            type: string
                            description: The storage class of the claim to make.
                          accessModes:
                            type: array
                            items:
                              type: string
                            description: Its access modes. The default is ReadWriteOnce.
                          subPath:
                            type: string
                            description: A folder of the volume to use instead of
                              its root.
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                            description: Whether the claim goes with the cluster,
                              as by default.
                        description: The volume of the rocksdb backend.
                    description: Keeps the head's state outside its pod, so that workers
                      and actors outlive a head.
                  historyServerOptions:
                    type: object
                    properties:
                      collectorOptions:
                        type: object
                        properties:
                          image:
                            type: string
                            description: The collector's image. Required.
                          imagePullPolicy:
                            type: string
                            description: When to pull the image. The default is IfNotPresent.
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Replaces the default requests and limits.
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Environment variables to add to the container.
                        description: The sidecar that saves each pod's logs and events.
                    description: Saves what Ray's history server needs to show a cluster
                      after it has gone.
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        description: Which directions to deny.
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy ingress rules to add.
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy egress rules to add. DNS
                                needs one.
                            groupName:
                              type: string
                              description: The group's name in workerGroupSpecs.
                          required:
                          - groupName
                          description: Exceptions for one worker group.
                        description: Replaces worker for the named groups.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - groupName
                    description: Isolates the cluster with NetworkPolicies. Its own
                      pods can always reach each other.
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Issue certificates through cert-manager, and
                          use them.
                    description: Mutual TLS between Ray's processes.
                required:
                - headGroupSpec
                description: The cluster that you want.
              clusterSelector:
                type: object
                additionalProperties:
                  type: string
                description: Key ray.io/cluster names a cluster to run on.
              submissionMode:
                type: string
                enum:
                - HTTPMode
                - InteractiveMode
                - K8sJobMode
                - SidecarMode
                description: Who submits the job to Ray.
                default: K8sJobMode
              runtimeEnvYAML:
                type: string
                description: Ray's runtime environment.
              metadata:
                type: object
                additionalProperties:
                  type: string
                description: Stored with the job in Ray.
              jobId:
                type: string
                description: Ray's submission id. The default is generated.
              entrypointNumCpus:
                type: number
                description: CPUs to reserve for the entrypoint.
              entrypointNumGpus:
                type: number
                description: GPUs to reserve for the entrypoint.
              entrypointResources:
                type: string
                description: 'Other resources to reserve, such as {"disk": 1}.'
              submitterPodTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The submitter's pod, in K8sJobMode.
              submitterConfig:
                type: object
                properties:
                  backoffLimit:
                    type: integer
                    format: int32
                    description: How often a failed submitter pod is replaced. The
                      default is 2.
                description: The submitter's Job.
              backoffLimit:
                type: integer
                format: int32
                description: How often to try again, each time on a new cluster.
                default: 0
              activeDeadlineSeconds:
                type: integer
                format: int32
                description: How long an attempt may take.
              preRunningDeadlineSeconds:
                type: integer
                format: int32
                description: How long an attempt may take to reach Running.
                minimum: 1
              shutdownAfterJobFinishes:
                type: boolean
                description: Delete the cluster at the end.
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                description: How long after the end to do that.
                default: 0
              deletionStrategy:
                type: object
                properties:
                  onSuccess:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteCluster
                        - DeleteNone
                        - DeleteSelf
                        - DeleteWorkers
                        description: What to delete.
                    description: What to delete, ttlSecondsAfterFinished after the
                      end.
                  onFailure:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteCluster
                        - DeleteNone
                        - DeleteSelf
                        - DeleteWorkers
                        description: What to delete.
                    description: What to delete, ttlSecondsAfterFinished after the
                      end.
                  deletionRules:
                    type: array
                    items:
                      type: object
                      properties:
                        policy:
                          type: string
                          enum:
                          - DeleteCluster
                          - DeleteNone
                          - DeleteSelf
                          - DeleteWorkers
                          description: What to delete.
                        condition:
                          type: object
                          properties:
                            jobStatus:
                              type: string
                              enum:
                              - FAILED
                              - SUCCEEDED
                              description: How Ray says that it ended.
                            jobDeploymentStatus:
                              type: string
                              enum:
                              - Failed
                              description: It failed, for any reason.
                            ttlSeconds:
                              type: integer
                              format: int32
                              description: How long after the end.
                              default: 0
                              minimum: 0
                          description: When a rule applies. Set one of the two statuses.
                      required:
                      - policy
                      - condition
                      description: One step of the clean-up.
                    description: Of those that are due, the harshest wins.
                description: 'What to delete after the end: both onSuccess and onFailure,
                  or else deletionRules.'
              suspend:
                type: boolean
                description: Give up the cluster. Resuming starts afresh, and uses
                  no retry.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
            description: The job that you want to run.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              jobDeploymentStatus:
                type: string
                description: Where it is in its lifecycle.
              jobStatus:
                type: string
                description: 'As Ray reports it: PENDING, RUNNING, STOPPED, SUCCEEDED
                  or FAILED.'
              reason:
                type: string
                description: Why it failed, in one word, for programs.
              message:
                type: string
                description: What it is waiting for, or why it failed.
              jobId:
                type: string
                description: This attempt's submission id.
              rayClusterName:
                type: string
                description: This attempt's cluster.
              dashboardURL:
                type: string
                description: The host and port of that cluster's dashboard.
              startTime:
                type: string
                format: date-time
                description: When this attempt began.
              endTime:
                type: string
                format: date-time
                description: When it became Complete or Failed.
              succeeded:
                type: integer
                format: int32
                description: How many attempts succeeded.
                default: 0
              failed:
                type: integer
                format: int32
                description: How many attempts failed.
                default: 0
              rayJobInfo:
                type: object
                properties:
                  startTime:
                    type: string
                    format: date-time
                    description: When Ray took the job.
                  endTime:
                    type: string
                    format: date-time
                    description: When it ended in Ray.
                description: Ray's own times.
              rayClusterStatus:
                type: object
                properties:
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          type: string
                          description: What the fact is about.
                        status:
                          type: string
                          enum:
                          - 'False'
                          - 'True'
                          - Unknown
                          description: Whether it holds.
                        reason:
                          type: string
                          description: Why, in one word, for programs.
                        message:
                          type: string
                          description: Why, and what to do, for people.
                        lastTransitionTime:
                          type: string
                          format: date-time
                          description: When the status last changed.
                        observedGeneration:
                          type: integer
                          format: int64
                          description: The generation that it is about.
                      required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                      description: One fact about the object.
                    description: Ready is the live truth, and says why not.
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - type
                  causes:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        messageHash:
                          type: string
                          description: Of that message. If it differs, this entry
                            is out of date.
                        wait:
                          type: boolean
                          description: True for ordinary progress, false for a fault.
                        advice:
                          type: string
                          description: The next step.
                        pod:
                          type: string
                          description: The pod that it is about.
                        container:
                          type: string
                          description: The container that it is about.
                        node:
                          type: string
                          description: The node that it is about.
                        field:
                          type: string
                          description: The field of the manifest that it is about.
                        detail:
                          type: string
                          description: What Kubernetes said.
                        quote:
                          type: string
                          description: The error that was recognised in the container's
                            log.
                      description: What a condition's message says, for programs.
                    description: By the type of the condition.
                  observedGeneration:
                    type: integer
                    format: int64
                    description: The generation that this is about.
                  state:
                    type: string
                    description: ready from the first time that all pods were, until
                      suspended.
                  reason:
                    type: string
                    description: 'Unused: see the Ready condition.'
                  stateTransitionTimes:
                    type: object
                    additionalProperties:
                      type: string
                      format: date-time
                    description: When each state was last entered.
                  lastUpdateTime:
                    type: string
                    format: date-time
                    description: When this status last changed.
                    nullable: true
                  head:
                    type: object
                    properties:
                      podName:
                        type: string
                        description: The head pod's name.
                      podIP:
                        type: string
                        description: The head pod's address.
                      serviceName:
                        type: string
                        description: The name of the head's Service.
                      serviceIP:
                        type: string
                        description: The Service's address, or the pod's if it is
                          headless.
                    description: Where the head is.
                  endpoints:
                    type: object
                    additionalProperties:
                      type: string
                    description: The head Service's node ports, or else target ports.
                  desiredWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods there should be.
                  minWorkerReplicas:
                    type: integer
                    format: int32
                    description: The fewest worker pods that the bounds allow.
                  maxWorkerReplicas:
                    type: integer
                    format: int32
                    description: The most worker pods that the bounds allow.
                  availableWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods are running.
                  readyWorkerReplicas:
                    type: integer
                    format: int32
                    description: How many worker pods are ready.
                  desiredCPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredMemory:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredGPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  desiredTPU:
                    x-kubernetes-int-or-string: true
                    description: The sum over all desired pods of requests, or else
                      limits.
                  lastValidSpec:
                    type: string
                    description: Compressed. It is used while the spec is invalid.
                description: The cluster as it is.
              jobStatusCheckFailureStartTime:
                type: string
                format: date-time
                description: Since when Ray's dashboard has not answered.
            description: The job as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: A Ray job, with a cluster of its own or on one that exists.
    deprecated: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: raycronjobs.ray.io
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayCronJob
    listKind: RayCronJobList
    plural: raycronjobs
    singular: raycronjob
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: schedule
      type: string
      jsonPath: .spec.schedule
      priority: 0
    - name: timezone
      type: string
      jsonPath: .spec.timeZone
      priority: 0
    - name: last schedule
      type: date
      jsonPath: .status.lastScheduleTime
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: suspend
      type: boolean
      jsonPath: .spec.suspend
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              schedule:
                type: string
                description: Five cron fields, a name such as @daily, or @every and
                  a duration.
              jobTemplate:
                type: object
                properties:
                  entrypoint:
                    type: string
                    description: The shell command, which reaches Ray unchanged.
                  rayClusterSpec:
                    type: object
                    properties:
                      headGroupSpec:
                        type: object
                        properties:
                          template:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: A pod template. Its first container runs
                              Ray.
                            properties:
                              spec:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  containers:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        ports:
                                          type: array
                                          items:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              protocol:
                                                type: string
                                                default: TCP
                                  initContainers:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        ports:
                                          type: array
                                          items:
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                            properties:
                                              protocol:
                                                type: string
                                                default: TCP
                          rayStartParams:
                            additionalProperties:
                              type: string
                            description: Flags for `ray start`, without their dashes.
                            x-kubernetes-preserve-unknown-fields: true
                          resources:
                            type: object
                            additionalProperties:
                              type: string
                            description: The Ray resources of each pod, instead of
                              those derived from its limits.
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                            description: Ray node labels, which are put on the pods
                              too.
                          serviceType:
                            type: string
                            description: The type of the head's Service. The default
                              is a headless one.
                          headService:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: A Service to start from. Its selector is
                              replaced.
                            properties:
                              spec:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                properties:
                                  ports:
                                    type: array
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        protocol:
                                          type: string
                                          default: TCP
                          enableIngress:
                            type: boolean
                            description: Expose the dashboard through an Ingress,
                              or a Route.
                          ingressOptions:
                            type: object
                            properties:
                              host:
                                type: string
                                description: The host name to serve. The default is
                                  any.
                              path:
                                type: string
                                description: The path to serve. The default is /.
                              pathType:
                                type: string
                                enum:
                                - Exact
                                - ImplementationSpecific
                                - Prefix
                                description: How the path matches. The default is
                                  Prefix.
                              tls:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: The Ingress's TLS settings.
                            description: Settings for the Ingress that enableIngress
                              makes.
                        required:
                        - template
                        description: The head pod and its Service.
                      workerGroupSpecs:
                        type: array
                        items:
                          type: object
                          properties:
                            template:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: A pod template. Its first container runs
                                Ray.
                              properties:
                                spec:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    containers:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          ports:
                                            type: array
                                            items:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                protocol:
                                                  type: string
                                                  default: TCP
                                    initContainers:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          ports:
                                            type: array
                                            items:
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                              properties:
                                                protocol:
                                                  type: string
                                                  default: TCP
                            rayStartParams:
                              additionalProperties:
                                type: string
                              description: Flags for `ray start`, without their dashes.
                              x-kubernetes-preserve-unknown-fields: true
                            resources:
                              type: object
                              additionalProperties:
                                type: string
                              description: The Ray resources of each pod, instead
                                of those derived from its limits.
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                              description: Ray node labels, which are put on the pods
                                too.
                            groupName:
                              type: string
                              description: The group's name, unique in the cluster.
                            replicas:
                              type: integer
                              format: int32
                              description: How many to run, held within the two bounds.
                              default: 0
                            minReplicas:
                              type: integer
                              format: int32
                              description: The lower bound of replicas.
                              default: 0
                            maxReplicas:
                              type: integer
                              format: int32
                              description: The upper bound of replicas.
                              default: 2147483647
                            numOfHosts:
                              type: integer
                              format: int32
                              description: Pods per replica. They come and go together.
                              default: 1
                            scaleStrategy:
                              type: object
                              properties:
                                workersToDelete:
                                  type: array
                                  items:
                                    type: string
                                  description: Names of pods to delete. Lower replicas
                                    too, or they are replaced.
                              description: Which workers to remove.
                            suspend:
                              type: boolean
                              description: Remove this group's pods. Not with autoscaling.
                            idleTimeoutSeconds:
                              type: integer
                              format: int32
                              description: This group's idle timeout. Needs autoscaler
                                v2.
                            priority:
                              type: integer
                              format: int32
                              description: Autoscaler v2 prefers higher groups. Needs
                                Ray 2.56.
                              default: 0
                          required:
                          - template
                          - groupName
                          description: A group of identical workers.
                        description: The groups of workers.
                      rayVersion:
                        type: string
                        description: The version of Ray in the images.
                      suspend:
                        type: boolean
                        description: true removes every pod. Only an explicit false
                          resumes.
                      managedBy:
                        type: string
                        enum:
                        - kueue.x-k8s.io/multikueue
                        - ray.io/kuberay-operator
                        description: The controller in charge. Trimtab leaves MultiKueue's
                          objects alone.
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: managedBy is immutable
                      enableInTreeAutoscaling:
                        type: boolean
                        description: Run Ray's autoscaler, which owns replicas.
                      headServiceAnnotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Annotations for the head's Service.
                      autoscalerOptions:
                        type: object
                        properties:
                          version:
                            type: string
                            enum:
                            - v1
                            - v2
                            description: Which autoscaler. When unset, Ray chooses.
                          idleTimeoutSeconds:
                            type: integer
                            format: int32
                            description: How long a worker may idle. The default is
                              60.
                          upscalingMode:
                            type: string
                            enum:
                            - Aggressive
                            - Conservative
                            - Default
                            description: Conservative limits the pending workers to
                              the present size of the cluster.
                          image:
                            type: string
                            description: The autoscaler's image. The default is the
                              head's.
                          imagePullPolicy:
                            type: string
                            description: When to pull the image. The default is IfNotPresent.
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Replaces the default of 500m CPU and 512Mi.
                          securityContext:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: The container's security context.
                          command:
                            type: array
                            items:
                              type: string
                            description: Replaces the container's command.
                          args:
                            type: array
                            items:
                              type: string
                            description: Replaces the container's arguments.
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Environment variables to add to the container.
                          envFrom:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Sources of environment variables to add.
                          volumeMounts:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Volumes of the head pod to mount as well.
                        description: Settings for the autoscaler that enableInTreeAutoscaling
                          adds to the head pod.
                      upgradeStrategy:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                            - None
                            - Recreate
                            description: Recreate replaces every pod. None, the default,
                              changes only pods that are made later.
                        description: What happens to running pods when their template
                          changes.
                      authOptions:
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                            - disabled
                            - token
                            description: 'token needs Ray 2.52. When unset, Ray''s
                              own default holds: token from 2.61, disabled before.'
                          secretName:
                            type: string
                            description: A Secret whose auth_token key to use, instead
                              of a generated one.
                          enableK8sTokenAuth:
                            type: boolean
                            description: Accept Kubernetes ServiceAccount tokens instead
                              of a shared one. Needs Ray 2.55.
                        description: How Ray authenticates its clients and nodes.
                      gcsFaultToleranceOptions:
                        type: object
                        properties:
                          backend:
                            type: string
                            enum:
                            - redis
                            - rocksdb
                            description: Where the state lives. The default is redis.
                            x-kubernetes-validations:
                            - rule: self == oldSelf
                              message: backend is immutable
                          redisAddress:
                            type: string
                            description: Redis, as host:port.
                          redisUsername:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The credential itself.
                              valueFrom:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: Where to find it, such as a secretKeyRef.
                            description: A credential, given as an environment variable's
                              value would be.
                          redisPassword:
                            type: object
                            properties:
                              value:
                                type: string
                                description: The credential itself.
                              valueFrom:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: Where to find it, such as a secretKeyRef.
                            description: A credential, given as an environment variable's
                              value would be.
                          externalStorageNamespace:
                            type: string
                            description: The prefix of this cluster's keys in Redis.
                              The default is the cluster's UID.
                          storage:
                            type: object
                            properties:
                              claimName:
                                type: string
                                description: An existing claim. Excludes size, storageClassName
                                  and accessModes.
                              size:
                                x-kubernetes-int-or-string: true
                                description: The size of the claim to make. The default
                                  is 1Gi.
                              storageClassName:
                                type: string
                                description: The storage class of the claim to make.
                              accessModes:
                                type: array
                                items:
                                  type: string
                                description: Its access modes. The default is ReadWriteOnce.
                              subPath:
                                type: string
                                description: A folder of the volume to use instead
                                  of its root.
                              deletionPolicy:
                                type: string
                                enum:
                                - DeleteWithCluster
                                - Retain
                                description: Whether the claim goes with the cluster,
                                  as by default.
                            description: The volume of the rocksdb backend.
                        description: Keeps the head's state outside its pod, so that
                          workers and actors outlive a head.
                      historyServerOptions:
                        type: object
                        properties:
                          collectorOptions:
                            type: object
                            properties:
                              image:
                                type: string
                                description: The collector's image. Required.
                              imagePullPolicy:
                                type: string
                                description: When to pull the image. The default is
                                  IfNotPresent.
                              resources:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: Replaces the default requests and limits.
                              env:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Environment variables to add to the container.
                            description: The sidecar that saves each pod's logs and
                              events.
                        description: Saves what Ray's history server needs to show
                          a cluster after it has gone.
                      networkPolicy:
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                            - DenyAll
                            - DenyAllEgress
                            - DenyAllIngress
                            description: Which directions to deny.
                            default: DenyAll
                          head:
                            type: object
                            properties:
                              ingressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: NetworkPolicy ingress rules to add.
                              egressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: NetworkPolicy egress rules to add. DNS
                                  needs one.
                            description: Exceptions to the denial.
                          worker:
                            type: object
                            properties:
                              ingressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: NetworkPolicy ingress rules to add.
                              egressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: NetworkPolicy egress rules to add. DNS
                                  needs one.
                            description: Exceptions to the denial.
                          workerGroups:
                            type: array
                            items:
                              type: object
                              properties:
                                ingressRules:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: NetworkPolicy ingress rules to add.
                                egressRules:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: NetworkPolicy egress rules to add.
                                    DNS needs one.
                                groupName:
                                  type: string
                                  description: The group's name in workerGroupSpecs.
                              required:
                              - groupName
                              description: Exceptions for one worker group.
                            description: Replaces worker for the named groups.
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - groupName
                        description: Isolates the cluster with NetworkPolicies. Its
                          own pods can always reach each other.
                      tlsOptions:
                        type: object
                        properties:
                          enabled:
                            type: boolean
                            description: Issue certificates through cert-manager,
                              and use them.
                        description: Mutual TLS between Ray's processes.
                    required:
                    - headGroupSpec
                    description: The cluster that you want.
                  clusterSelector:
                    type: object
                    additionalProperties:
                      type: string
                    description: Key ray.io/cluster names a cluster to run on.
                  submissionMode:
                    type: string
                    enum:
                    - HTTPMode
                    - InteractiveMode
                    - K8sJobMode
                    - SidecarMode
                    description: Who submits the job to Ray.
                    default: K8sJobMode
                  runtimeEnvYAML:
                    type: string
                    description: Ray's runtime environment.
                  metadata:
                    type: object
                    additionalProperties:
                      type: string
                    description: Stored with the job in Ray.
                  jobId:
                    type: string
                    description: Ray's submission id. The default is generated.
                  entrypointNumCpus:
                    type: number
                    description: CPUs to reserve for the entrypoint.
                  entrypointNumGpus:
                    type: number
                    description: GPUs to reserve for the entrypoint.
                  entrypointResources:
                    type: string
                    description: 'Other resources to reserve, such as {"disk": 1}.'
                  submitterPodTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: The submitter's pod, in K8sJobMode.
                  submitterConfig:
                    type: object
                    properties:
                      backoffLimit:
                        type: integer
                        format: int32
                        description: How often a failed submitter pod is replaced.
                          The default is 2.
                    description: The submitter's Job.
                  backoffLimit:
                    type: integer
                    format: int32
                    description: How often to try again, each time on a new cluster.
                    default: 0
                  activeDeadlineSeconds:
                    type: integer
                    format: int32
                    description: How long an attempt may take.
                  preRunningDeadlineSeconds:
                    type: integer
                    format: int32
                    description: How long an attempt may take to reach Running.
                    minimum: 1
                  shutdownAfterJobFinishes:
                    type: boolean
                    description: Delete the cluster at the end.
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                    description: How long after the end to do that.
                    default: 0
                  deletionStrategy:
                    type: object
                    properties:
                      onSuccess:
                        type: object
                        properties:
                          policy:
                            type: string
                            enum:
                            - DeleteCluster
                            - DeleteNone
                            - DeleteSelf
                            - DeleteWorkers
                            description: What to delete.
                        description: What to delete, ttlSecondsAfterFinished after
                          the end.
                      onFailure:
                        type: object
                        properties:
                          policy:
                            type: string
                            enum:
                            - DeleteCluster
                            - DeleteNone
                            - DeleteSelf
                            - DeleteWorkers
                            description: What to delete.
                        description: What to delete, ttlSecondsAfterFinished after
                          the end.
                      deletionRules:
                        type: array
                        items:
                          type: object
                          properties:
                            policy:
                              type: string
                              enum:
                              - DeleteCluster
                              - DeleteNone
                              - DeleteSelf
                              - DeleteWorkers
                              description: What to delete.
                            condition:
                              type: object
                              properties:
                                jobStatus:
                                  type: string
                                  enum:
                                  - FAILED
                                  - SUCCEEDED
                                  description: How Ray says that it ended.
                                jobDeploymentStatus:
                                  type: string
                                  enum:
                                  - Failed
                                  description: It failed, for any reason.
                                ttlSeconds:
                                  type: integer
                                  format: int32
                                  description: How long after the end.
                                  default: 0
                                  minimum: 0
                              description: When a rule applies. Set one of the two
                                statuses.
                          required:
                          - policy
                          - condition
                          description: One step of the clean-up.
                        description: Of those that are due, the harshest wins.
                    description: 'What to delete after the end: both onSuccess and
                      onFailure, or else deletionRules.'
                  suspend:
                    type: boolean
                    description: Give up the cluster. Resuming starts afresh, and
                      uses no retry.
                  managedBy:
                    type: string
                    enum:
                    - kueue.x-k8s.io/multikueue
                    - ray.io/kuberay-operator
                    description: The controller in charge. Trimtab leaves MultiKueue's
                      objects alone.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: managedBy is immutable
                description: The job that you want to run.
              timeZone:
                type: string
                description: Such as Europe/Paris. The default is the operator's.
                minLength: 1
              suspend:
                type: boolean
                description: Start no more jobs. Those that run go on.
            required:
            - schedule
            - jobTemplate
            description: The jobs that you want, and when.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              lastScheduleTime:
                type: string
                format: date-time
                description: The time for which the last job was made.
            description: The schedule as it stands.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: RayJobs on a schedule.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayservices.ray.io
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayService
    listKind: RayServiceList
    plural: rayservices
    singular: rayservice
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: service status
      type: string
      jsonPath: .status.serviceStatus
      priority: 0
    - name: num serve endpoints
      type: string
      jsonPath: .status.numServeEndpoints
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              rayClusterConfig:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A pod template. Its first container runs Ray.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                              initContainers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                      rayStartParams:
                        additionalProperties:
                          type: string
                        description: Flags for `ray start`, without their dashes.
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                        description: The Ray resources of each pod, instead of those
                          derived from its limits.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Ray node labels, which are put on the pods too.
                      serviceType:
                        type: string
                        description: The type of the head's Service. The default is
                          a headless one.
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Service to start from. Its selector is replaced.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              ports:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    protocol:
                                      type: string
                                      default: TCP
                      enableIngress:
                        type: boolean
                        description: Expose the dashboard through an Ingress, or a
                          Route.
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                            description: The host name to serve. The default is any.
                          path:
                            type: string
                            description: The path to serve. The default is /.
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                            description: How the path matches. The default is Prefix.
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: The Ingress's TLS settings.
                        description: Settings for the Ingress that enableIngress makes.
                    required:
                    - template
                    description: The head pod and its Service.
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: A pod template. Its first container runs Ray.
                          properties:
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                containers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                                initContainers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                        rayStartParams:
                          additionalProperties:
                            type: string
                          description: Flags for `ray start`, without their dashes.
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                          description: The Ray resources of each pod, instead of those
                            derived from its limits.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Ray node labels, which are put on the pods
                            too.
                        groupName:
                          type: string
                          description: The group's name, unique in the cluster.
                        replicas:
                          type: integer
                          format: int32
                          description: How many to run, held within the two bounds.
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          description: The lower bound of replicas.
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          description: The upper bound of replicas.
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          description: Pods per replica. They come and go together.
                          default: 1
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                              description: Names of pods to delete. Lower replicas
                                too, or they are replaced.
                          description: Which workers to remove.
                        suspend:
                          type: boolean
                          description: Remove this group's pods. Not with autoscaling.
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                          description: This group's idle timeout. Needs autoscaler
                            v2.
                        priority:
                          type: integer
                          format: int32
                          description: Autoscaler v2 prefers higher groups. Needs
                            Ray 2.56.
                          default: 0
                      required:
                      - template
                      - groupName
                      description: A group of identical workers.
                    description: The groups of workers.
                  rayVersion:
                    type: string
                    description: The version of Ray in the images.
                  suspend:
                    type: boolean
                    description: true removes every pod. Only an explicit false resumes.
                  managedBy:
                    type: string
                    enum:
                    - kueue.x-k8s.io/multikueue
                    - ray.io/kuberay-operator
                    description: The controller in charge. Trimtab leaves MultiKueue's
                      objects alone.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: managedBy is immutable
                  enableInTreeAutoscaling:
                    type: boolean
                    description: Run Ray's autoscaler, which owns replicas.
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations for the head's Service.
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                        description: Which autoscaler. When unset, Ray chooses.
                      idleTimeoutSeconds:
                        type: integer
                        format: int32
                        description: How long a worker may idle. The default is 60.
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                        description: Conservative limits the pending workers to the
                          present size of the cluster.
                      image:
                        type: string
                        description: The autoscaler's image. The default is the head's.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default of 500m CPU and 512Mi.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The container's security context.
                      command:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's command.
                      args:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's arguments.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Sources of environment variables to add.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Volumes of the head pod to mount as well.
                    description: Settings for the autoscaler that enableInTreeAutoscaling
                      adds to the head pod.
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                        description: Recreate replaces every pod. None, the default,
                          changes only pods that are made later.
                    description: What happens to running pods when their template
                      changes.
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                        description: 'token needs Ray 2.52. When unset, Ray''s own
                          default holds: token from 2.61, disabled before.'
                      secretName:
                        type: string
                        description: A Secret whose auth_token key to use, instead
                          of a generated one.
                      enableK8sTokenAuth:
                        type: boolean
                        description: Accept Kubernetes ServiceAccount tokens instead
                          of a shared one. Needs Ray 2.55.
                    description: How Ray authenticates its clients and nodes.
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                        description: Where the state lives. The default is redis.
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: backend is immutable
                      redisAddress:
                        type: string
                        description: Redis, as host:port.
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      externalStorageNamespace:
                        type: string
                        description: The prefix of this cluster's keys in Redis. The
                          default is the cluster's UID.
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                            description: An existing claim. Excludes size, storageClassName
                              and accessModes.
                          size:
                            x-kubernetes-int-or-string: true
                            description: The size of the claim to make. The default
                              is 1Gi.
                          storageClassName:
                            type: string
                            description: The storage class of the claim to make.
                          accessModes:
                            type: array
                            items:
                              type: string
                            description: Its access modes. The default is ReadWriteOnce.
                          subPath:
                            type: string
                            description: A folder of the volume to use instead of
                              its root.
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                            description: Whether the claim goes with the cluster,
                              as by default.
                        description: The volume of the rocksdb backend.
                    description: Keeps the head's state outside its pod, so that workers
                      and actors outlive a head.
                  historyServerOptions:
                    type: object
                    properties:
                      collectorOptions:
                        type: object
                        properties:
                          image:
                            type: string
                            description: The collector's image. Required.
                          imagePullPolicy:
                            type: string
                            description: When to pull the image. The default is IfNotPresent.
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Replaces the default requests and limits.
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Environment variables to add to the container.
                        description: The sidecar that saves each pod's logs and events.
                    description: Saves what Ray's history server needs to show a cluster
                      after it has gone.
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        description: Which directions to deny.
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy ingress rules to add.
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy egress rules to add. DNS
                                needs one.
                            groupName:
                              type: string
                              description: The group's name in workerGroupSpecs.
                          required:
                          - groupName
                          description: Exceptions for one worker group.
                        description: Replaces worker for the named groups.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - groupName
                    description: Isolates the cluster with NetworkPolicies. Its own
                      pods can always reach each other.
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Issue certificates through cert-manager, and
                          use them.
                    description: Mutual TLS between Ray's processes.
                required:
                - headGroupSpec
                description: The cluster that you want.
              serveConfigV2:
                type: string
                description: Ray Serve's config, as YAML. An edit is applied in place.
              serveService:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: A Service to start from. Its selector is replaced.
              excludeHeadPodFromServeSvc:
                type: boolean
                description: Keep requests off the head.
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - NewCluster
                    - NewClusterWithIncrementalUpgrade
                    - None
                    description: The default is NewCluster.
                  clusterUpgradeOptions:
                    type: object
                    properties:
                      stepSizePercent:
                        type: integer
                        format: int32
                        description: How much of the traffic moves at a time.
                      intervalSeconds:
                        type: integer
                        format: int32
                        description: How long to wait between two such moves.
                      gatewayClassName:
                        type: string
                        description: The class of the Gateway that splits the traffic.
                      maxSurgePercent:
                        type: integer
                        format: int32
                        description: How much capacity is added at a time.
                        default: 100
                    required:
                    - stepSizePercent
                    - intervalSeconds
                    - gatewayClassName
                    description: The pace of an incremental upgrade.
                description: What a change of rayClusterConfig does.
              rayClusterDeletionDelaySeconds:
                type: integer
                format: int32
                description: How long a replaced cluster stays. The default is 60.
                minimum: 0
              suspend:
                type: boolean
                description: Delete the clusters and the Services.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
              serviceUnhealthySecondThreshold:
                type: integer
                format: int32
                description: Has no effect.
              deploymentUnhealthySecondThreshold:
                type: integer
                format: int32
                description: Has no effect.
            required:
            - rayClusterConfig
            description: The service that you want.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              serviceStatus:
                type: string
                description: Running while Ready holds, and otherwise empty.
              numServeEndpoints:
                type: integer
                format: int32
                description: How many pods take requests.
              activeServiceStatus:
                type: object
                properties:
                  rayClusterName:
                    type: string
                    description: The cluster's name.
                  rayClusterStatus:
                    type: object
                    properties:
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              description: What the fact is about.
                            status:
                              type: string
                              enum:
                              - 'False'
                              - 'True'
                              - Unknown
                              description: Whether it holds.
                            reason:
                              type: string
                              description: Why, in one word, for programs.
                            message:
                              type: string
                              description: Why, and what to do, for people.
                            lastTransitionTime:
                              type: string
                              format: date-time
                              description: When the status last changed.
                            observedGeneration:
                              type: integer
                              format: int64
                              description: The generation that it is about.
                          required:
                          - type
                          - status
                          - reason
                          - message
                          - lastTransitionTime
                          description: One fact about the object.
                        description: Ready is the live truth, and says why not.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - type
                      causes:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            messageHash:
                              type: string
                              description: Of that message. If it differs, this entry
                                is out of date.
                            wait:
                              type: boolean
                              description: True for ordinary progress, false for a
                                fault.
                            advice:
                              type: string
                              description: The next step.
                            pod:
                              type: string
                              description: The pod that it is about.
                            container:
                              type: string
                              description: The container that it is about.
                            node:
                              type: string
                              description: The node that it is about.
                            field:
                              type: string
                              description: The field of the manifest that it is about.
                            detail:
                              type: string
                              description: What Kubernetes said.
                            quote:
                              type: string
                              description: The error that was recognised in the container's
                                log.
                          description: What a condition's message says, for programs.
                        description: By the type of the condition.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The generation that this is about.
                      state:
                        type: string
                        description: ready from the first time that all pods were,
                          until suspended.
                      reason:
                        type: string
                        description: 'Unused: see the Ready condition.'
                      stateTransitionTimes:
                        type: object
                        additionalProperties:
                          type: string
                          format: date-time
                        description: When each state was last entered.
                      lastUpdateTime:
                        type: string
                        format: date-time
                        description: When this status last changed.
                        nullable: true
                      head:
                        type: object
                        properties:
                          podName:
                            type: string
                            description: The head pod's name.
                          podIP:
                            type: string
                            description: The head pod's address.
                          serviceName:
                            type: string
                            description: The name of the head's Service.
                          serviceIP:
                            type: string
                            description: The Service's address, or the pod's if it
                              is headless.
                        description: Where the head is.
                      endpoints:
                        type: object
                        additionalProperties:
                          type: string
                        description: The head Service's node ports, or else target
                          ports.
                      desiredWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods there should be.
                      minWorkerReplicas:
                        type: integer
                        format: int32
                        description: The fewest worker pods that the bounds allow.
                      maxWorkerReplicas:
                        type: integer
                        format: int32
                        description: The most worker pods that the bounds allow.
                      availableWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are running.
                      readyWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are ready.
                      desiredCPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredMemory:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredGPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredTPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      lastValidSpec:
                        type: string
                        description: Compressed. It is used while the spec is invalid.
                    description: The cluster as it is.
                  applicationStatuses:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        status:
                          type: string
                          description: Such as RUNNING.
                        message:
                          type: string
                          description: Ray's explanation of that status.
                        serveDeploymentStatuses:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              status:
                                type: string
                                description: Such as HEALTHY.
                              message:
                                type: string
                                description: Ray's explanation of that status.
                            description: One deployment, as Ray reports it.
                          description: By name.
                      description: One application, as Ray reports it.
                    description: By name.
                  targetCapacity:
                    type: integer
                    format: int32
                    description: Its share of replicas in an incremental upgrade.
                  trafficRoutedPercent:
                    type: integer
                    format: int32
                    description: Its share of the traffic, likewise.
                  lastTrafficMigratedTime:
                    type: string
                    format: date-time
                    description: When that last changed.
                description: One cluster, and what it serves.
              pendingServiceStatus:
                type: object
                properties:
                  rayClusterName:
                    type: string
                    description: The cluster's name.
                  rayClusterStatus:
                    type: object
                    properties:
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              description: What the fact is about.
                            status:
                              type: string
                              enum:
                              - 'False'
                              - 'True'
                              - Unknown
                              description: Whether it holds.
                            reason:
                              type: string
                              description: Why, in one word, for programs.
                            message:
                              type: string
                              description: Why, and what to do, for people.
                            lastTransitionTime:
                              type: string
                              format: date-time
                              description: When the status last changed.
                            observedGeneration:
                              type: integer
                              format: int64
                              description: The generation that it is about.
                          required:
                          - type
                          - status
                          - reason
                          - message
                          - lastTransitionTime
                          description: One fact about the object.
                        description: Ready is the live truth, and says why not.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - type
                      causes:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            messageHash:
                              type: string
                              description: Of that message. If it differs, this entry
                                is out of date.
                            wait:
                              type: boolean
                              description: True for ordinary progress, false for a
                                fault.
                            advice:
                              type: string
                              description: The next step.
                            pod:
                              type: string
                              description: The pod that it is about.
                            container:
                              type: string
                              description: The container that it is about.
                            node:
                              type: string
                              description: The node that it is about.
                            field:
                              type: string
                              description: The field of the manifest that it is about.
                            detail:
                              type: string
                              description: What Kubernetes said.
                            quote:
                              type: string
                              description: The error that was recognised in the container's
                                log.
                          description: What a condition's message says, for programs.
                        description: By the type of the condition.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The generation that this is about.
                      state:
                        type: string
                        description: ready from the first time that all pods were,
                          until suspended.
                      reason:
                        type: string
                        description: 'Unused: see the Ready condition.'
                      stateTransitionTimes:
                        type: object
                        additionalProperties:
                          type: string
                          format: date-time
                        description: When each state was last entered.
                      lastUpdateTime:
                        type: string
                        format: date-time
                        description: When this status last changed.
                        nullable: true
                      head:
                        type: object
                        properties:
                          podName:
                            type: string
                            description: The head pod's name.
                          podIP:
                            type: string
                            description: The head pod's address.
                          serviceName:
                            type: string
                            description: The name of the head's Service.
                          serviceIP:
                            type: string
                            description: The Service's address, or the pod's if it
                              is headless.
                        description: Where the head is.
                      endpoints:
                        type: object
                        additionalProperties:
                          type: string
                        description: The head Service's node ports, or else target
                          ports.
                      desiredWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods there should be.
                      minWorkerReplicas:
                        type: integer
                        format: int32
                        description: The fewest worker pods that the bounds allow.
                      maxWorkerReplicas:
                        type: integer
                        format: int32
                        description: The most worker pods that the bounds allow.
                      availableWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are running.
                      readyWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are ready.
                      desiredCPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredMemory:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredGPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredTPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      lastValidSpec:
                        type: string
                        description: Compressed. It is used while the spec is invalid.
                    description: The cluster as it is.
                  applicationStatuses:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        status:
                          type: string
                          description: Such as RUNNING.
                        message:
                          type: string
                          description: Ray's explanation of that status.
                        serveDeploymentStatuses:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              status:
                                type: string
                                description: Such as HEALTHY.
                              message:
                                type: string
                                description: Ray's explanation of that status.
                            description: One deployment, as Ray reports it.
                          description: By name.
                      description: One application, as Ray reports it.
                    description: By name.
                  targetCapacity:
                    type: integer
                    format: int32
                    description: Its share of replicas in an incremental upgrade.
                  trafficRoutedPercent:
                    type: integer
                    format: int32
                    description: Its share of the traffic, likewise.
                  lastTrafficMigratedTime:
                    type: string
                    format: date-time
                    description: When that last changed.
                description: One cluster, and what it serves.
              lastUpdateTime:
                type: string
                format: date-time
                description: When this status last changed.
            description: The service as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: Ray Serve applications, on a cluster that is replaced without
          downtime.
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: service status
      type: string
      jsonPath: .status.serviceStatus
      priority: 0
    - name: num serve endpoints
      type: string
      jsonPath: .status.numServeEndpoints
      priority: 0
    - name: reason
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
      priority: 0
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              rayClusterConfig:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A pod template. Its first container runs Ray.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                              initContainers:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    ports:
                                      type: array
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                        properties:
                                          protocol:
                                            type: string
                                            default: TCP
                      rayStartParams:
                        additionalProperties:
                          type: string
                        description: Flags for `ray start`, without their dashes.
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                        description: The Ray resources of each pod, instead of those
                          derived from its limits.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Ray node labels, which are put on the pods too.
                      serviceType:
                        type: string
                        description: The type of the head's Service. The default is
                          a headless one.
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Service to start from. Its selector is replaced.
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              ports:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    protocol:
                                      type: string
                                      default: TCP
                      enableIngress:
                        type: boolean
                        description: Expose the dashboard through an Ingress, or a
                          Route.
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                            description: The host name to serve. The default is any.
                          path:
                            type: string
                            description: The path to serve. The default is /.
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                            description: How the path matches. The default is Prefix.
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: The Ingress's TLS settings.
                        description: Settings for the Ingress that enableIngress makes.
                    required:
                    - template
                    description: The head pod and its Service.
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: A pod template. Its first container runs Ray.
                          properties:
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                containers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                                initContainers:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    properties:
                                      ports:
                                        type: array
                                        items:
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                          properties:
                                            protocol:
                                              type: string
                                              default: TCP
                        rayStartParams:
                          additionalProperties:
                            type: string
                          description: Flags for `ray start`, without their dashes.
                          x-kubernetes-preserve-unknown-fields: true
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                          description: The Ray resources of each pod, instead of those
                            derived from its limits.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Ray node labels, which are put on the pods
                            too.
                        groupName:
                          type: string
                          description: The group's name, unique in the cluster.
                        replicas:
                          type: integer
                          format: int32
                          description: How many to run, held within the two bounds.
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          description: The lower bound of replicas.
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          description: The upper bound of replicas.
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          description: Pods per replica. They come and go together.
                          default: 1
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                              description: Names of pods to delete. Lower replicas
                                too, or they are replaced.
                          description: Which workers to remove.
                        suspend:
                          type: boolean
                          description: Remove this group's pods. Not with autoscaling.
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                          description: This group's idle timeout. Needs autoscaler
                            v2.
                        priority:
                          type: integer
                          format: int32
                          description: Autoscaler v2 prefers higher groups. Needs
                            Ray 2.56.
                          default: 0
                      required:
                      - template
                      - groupName
                      description: A group of identical workers.
                    description: The groups of workers.
                  rayVersion:
                    type: string
                    description: The version of Ray in the images.
                  suspend:
                    type: boolean
                    description: true removes every pod. Only an explicit false resumes.
                  managedBy:
                    type: string
                    enum:
                    - kueue.x-k8s.io/multikueue
                    - ray.io/kuberay-operator
                    description: The controller in charge. Trimtab leaves MultiKueue's
                      objects alone.
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: managedBy is immutable
                  enableInTreeAutoscaling:
                    type: boolean
                    description: Run Ray's autoscaler, which owns replicas.
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Annotations for the head's Service.
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                        description: Which autoscaler. When unset, Ray chooses.
                      idleTimeoutSeconds:
                        type: integer
                        format: int32
                        description: How long a worker may idle. The default is 60.
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                        description: Conservative limits the pending workers to the
                          present size of the cluster.
                      image:
                        type: string
                        description: The autoscaler's image. The default is the head's.
                      imagePullPolicy:
                        type: string
                        description: When to pull the image. The default is IfNotPresent.
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Replaces the default of 500m CPU and 512Mi.
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: The container's security context.
                      command:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's command.
                      args:
                        type: array
                        items:
                          type: string
                        description: Replaces the container's arguments.
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Environment variables to add to the container.
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Sources of environment variables to add.
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        description: Volumes of the head pod to mount as well.
                    description: Settings for the autoscaler that enableInTreeAutoscaling
                      adds to the head pod.
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                        description: Recreate replaces every pod. None, the default,
                          changes only pods that are made later.
                    description: What happens to running pods when their template
                      changes.
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                        description: 'token needs Ray 2.52. When unset, Ray''s own
                          default holds: token from 2.61, disabled before.'
                      secretName:
                        type: string
                        description: A Secret whose auth_token key to use, instead
                          of a generated one.
                      enableK8sTokenAuth:
                        type: boolean
                        description: Accept Kubernetes ServiceAccount tokens instead
                          of a shared one. Needs Ray 2.55.
                    description: How Ray authenticates its clients and nodes.
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                        description: Where the state lives. The default is redis.
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: backend is immutable
                      redisAddress:
                        type: string
                        description: Redis, as host:port.
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                            description: The credential itself.
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Where to find it, such as a secretKeyRef.
                        description: A credential, given as an environment variable's
                          value would be.
                      externalStorageNamespace:
                        type: string
                        description: The prefix of this cluster's keys in Redis. The
                          default is the cluster's UID.
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                            description: An existing claim. Excludes size, storageClassName
                              and accessModes.
                          size:
                            x-kubernetes-int-or-string: true
                            description: The size of the claim to make. The default
                              is 1Gi.
                          storageClassName:
                            type: string
                            description: The storage class of the claim to make.
                          accessModes:
                            type: array
                            items:
                              type: string
                            description: Its access modes. The default is ReadWriteOnce.
                          subPath:
                            type: string
                            description: A folder of the volume to use instead of
                              its root.
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                            description: Whether the claim goes with the cluster,
                              as by default.
                        description: The volume of the rocksdb backend.
                    description: Keeps the head's state outside its pod, so that workers
                      and actors outlive a head.
                  historyServerOptions:
                    type: object
                    properties:
                      collectorOptions:
                        type: object
                        properties:
                          image:
                            type: string
                            description: The collector's image. Required.
                          imagePullPolicy:
                            type: string
                            description: When to pull the image. The default is IfNotPresent.
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: Replaces the default requests and limits.
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: Environment variables to add to the container.
                        description: The sidecar that saves each pod's logs and events.
                    description: Saves what Ray's history server needs to show a cluster
                      after it has gone.
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        description: Which directions to deny.
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy ingress rules to add.
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            description: NetworkPolicy egress rules to add. DNS needs
                              one.
                        description: Exceptions to the denial.
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy ingress rules to add.
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              description: NetworkPolicy egress rules to add. DNS
                                needs one.
                            groupName:
                              type: string
                              description: The group's name in workerGroupSpecs.
                          required:
                          - groupName
                          description: Exceptions for one worker group.
                        description: Replaces worker for the named groups.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - groupName
                    description: Isolates the cluster with NetworkPolicies. Its own
                      pods can always reach each other.
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                        description: Issue certificates through cert-manager, and
                          use them.
                    description: Mutual TLS between Ray's processes.
                required:
                - headGroupSpec
                description: The cluster that you want.
              serveConfigV2:
                type: string
                description: Ray Serve's config, as YAML. An edit is applied in place.
              serveService:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: A Service to start from. Its selector is replaced.
              excludeHeadPodFromServeSvc:
                type: boolean
                description: Keep requests off the head.
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - NewCluster
                    - NewClusterWithIncrementalUpgrade
                    - None
                    description: The default is NewCluster.
                  clusterUpgradeOptions:
                    type: object
                    properties:
                      stepSizePercent:
                        type: integer
                        format: int32
                        description: How much of the traffic moves at a time.
                      intervalSeconds:
                        type: integer
                        format: int32
                        description: How long to wait between two such moves.
                      gatewayClassName:
                        type: string
                        description: The class of the Gateway that splits the traffic.
                      maxSurgePercent:
                        type: integer
                        format: int32
                        description: How much capacity is added at a time.
                        default: 100
                    required:
                    - stepSizePercent
                    - intervalSeconds
                    - gatewayClassName
                    description: The pace of an incremental upgrade.
                description: What a change of rayClusterConfig does.
              rayClusterDeletionDelaySeconds:
                type: integer
                format: int32
                description: How long a replaced cluster stays. The default is 60.
                minimum: 0
              suspend:
                type: boolean
                description: Delete the clusters and the Services.
              managedBy:
                type: string
                enum:
                - kueue.x-k8s.io/multikueue
                - ray.io/kuberay-operator
                description: The controller in charge. Trimtab leaves MultiKueue's
                  objects alone.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: managedBy is immutable
              serviceUnhealthySecondThreshold:
                type: integer
                format: int32
                description: Has no effect.
              deploymentUnhealthySecondThreshold:
                type: integer
                format: int32
                description: Has no effect.
            required:
            - rayClusterConfig
            description: The service that you want.
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the fact is about.
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word, for programs.
                    message:
                      type: string
                      description: Why, and what to do, for people.
                    lastTransitionTime:
                      type: string
                      format: date-time
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      format: int64
                      description: The generation that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  description: One fact about the object.
                description: Ready is the live truth, and says why not.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              causes:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    messageHash:
                      type: string
                      description: Of that message. If it differs, this entry is out
                        of date.
                    wait:
                      type: boolean
                      description: True for ordinary progress, false for a fault.
                    advice:
                      type: string
                      description: The next step.
                    pod:
                      type: string
                      description: The pod that it is about.
                    container:
                      type: string
                      description: The container that it is about.
                    node:
                      type: string
                      description: The node that it is about.
                    field:
                      type: string
                      description: The field of the manifest that it is about.
                    detail:
                      type: string
                      description: What Kubernetes said.
                    quote:
                      type: string
                      description: The error that was recognised in the container's
                        log.
                  description: What a condition's message says, for programs.
                description: By the type of the condition.
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this is about.
              serviceStatus:
                type: string
                description: Running while Ready holds, and otherwise empty.
              numServeEndpoints:
                type: integer
                format: int32
                description: How many pods take requests.
              activeServiceStatus:
                type: object
                properties:
                  rayClusterName:
                    type: string
                    description: The cluster's name.
                  rayClusterStatus:
                    type: object
                    properties:
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              description: What the fact is about.
                            status:
                              type: string
                              enum:
                              - 'False'
                              - 'True'
                              - Unknown
                              description: Whether it holds.
                            reason:
                              type: string
                              description: Why, in one word, for programs.
                            message:
                              type: string
                              description: Why, and what to do, for people.
                            lastTransitionTime:
                              type: string
                              format: date-time
                              description: When the status last changed.
                            observedGeneration:
                              type: integer
                              format: int64
                              description: The generation that it is about.
                          required:
                          - type
                          - status
                          - reason
                          - message
                          - lastTransitionTime
                          description: One fact about the object.
                        description: Ready is the live truth, and says why not.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - type
                      causes:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            messageHash:
                              type: string
                              description: Of that message. If it differs, this entry
                                is out of date.
                            wait:
                              type: boolean
                              description: True for ordinary progress, false for a
                                fault.
                            advice:
                              type: string
                              description: The next step.
                            pod:
                              type: string
                              description: The pod that it is about.
                            container:
                              type: string
                              description: The container that it is about.
                            node:
                              type: string
                              description: The node that it is about.
                            field:
                              type: string
                              description: The field of the manifest that it is about.
                            detail:
                              type: string
                              description: What Kubernetes said.
                            quote:
                              type: string
                              description: The error that was recognised in the container's
                                log.
                          description: What a condition's message says, for programs.
                        description: By the type of the condition.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The generation that this is about.
                      state:
                        type: string
                        description: ready from the first time that all pods were,
                          until suspended.
                      reason:
                        type: string
                        description: 'Unused: see the Ready condition.'
                      stateTransitionTimes:
                        type: object
                        additionalProperties:
                          type: string
                          format: date-time
                        description: When each state was last entered.
                      lastUpdateTime:
                        type: string
                        format: date-time
                        description: When this status last changed.
                        nullable: true
                      head:
                        type: object
                        properties:
                          podName:
                            type: string
                            description: The head pod's name.
                          podIP:
                            type: string
                            description: The head pod's address.
                          serviceName:
                            type: string
                            description: The name of the head's Service.
                          serviceIP:
                            type: string
                            description: The Service's address, or the pod's if it
                              is headless.
                        description: Where the head is.
                      endpoints:
                        type: object
                        additionalProperties:
                          type: string
                        description: The head Service's node ports, or else target
                          ports.
                      desiredWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods there should be.
                      minWorkerReplicas:
                        type: integer
                        format: int32
                        description: The fewest worker pods that the bounds allow.
                      maxWorkerReplicas:
                        type: integer
                        format: int32
                        description: The most worker pods that the bounds allow.
                      availableWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are running.
                      readyWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are ready.
                      desiredCPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredMemory:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredGPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredTPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      lastValidSpec:
                        type: string
                        description: Compressed. It is used while the spec is invalid.
                    description: The cluster as it is.
                  applicationStatuses:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        status:
                          type: string
                          description: Such as RUNNING.
                        message:
                          type: string
                          description: Ray's explanation of that status.
                        serveDeploymentStatuses:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              status:
                                type: string
                                description: Such as HEALTHY.
                              message:
                                type: string
                                description: Ray's explanation of that status.
                            description: One deployment, as Ray reports it.
                          description: By name.
                      description: One application, as Ray reports it.
                    description: By name.
                  targetCapacity:
                    type: integer
                    format: int32
                    description: Its share of replicas in an incremental upgrade.
                  trafficRoutedPercent:
                    type: integer
                    format: int32
                    description: Its share of the traffic, likewise.
                  lastTrafficMigratedTime:
                    type: string
                    format: date-time
                    description: When that last changed.
                description: One cluster, and what it serves.
              pendingServiceStatus:
                type: object
                properties:
                  rayClusterName:
                    type: string
                    description: The cluster's name.
                  rayClusterStatus:
                    type: object
                    properties:
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              type: string
                              description: What the fact is about.
                            status:
                              type: string
                              enum:
                              - 'False'
                              - 'True'
                              - Unknown
                              description: Whether it holds.
                            reason:
                              type: string
                              description: Why, in one word, for programs.
                            message:
                              type: string
                              description: Why, and what to do, for people.
                            lastTransitionTime:
                              type: string
                              format: date-time
                              description: When the status last changed.
                            observedGeneration:
                              type: integer
                              format: int64
                              description: The generation that it is about.
                          required:
                          - type
                          - status
                          - reason
                          - message
                          - lastTransitionTime
                          description: One fact about the object.
                        description: Ready is the live truth, and says why not.
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys:
                        - type
                      causes:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            messageHash:
                              type: string
                              description: Of that message. If it differs, this entry
                                is out of date.
                            wait:
                              type: boolean
                              description: True for ordinary progress, false for a
                                fault.
                            advice:
                              type: string
                              description: The next step.
                            pod:
                              type: string
                              description: The pod that it is about.
                            container:
                              type: string
                              description: The container that it is about.
                            node:
                              type: string
                              description: The node that it is about.
                            field:
                              type: string
                              description: The field of the manifest that it is about.
                            detail:
                              type: string
                              description: What Kubernetes said.
                            quote:
                              type: string
                              description: The error that was recognised in the container's
                                log.
                          description: What a condition's message says, for programs.
                        description: By the type of the condition.
                      observedGeneration:
                        type: integer
                        format: int64
                        description: The generation that this is about.
                      state:
                        type: string
                        description: ready from the first time that all pods were,
                          until suspended.
                      reason:
                        type: string
                        description: 'Unused: see the Ready condition.'
                      stateTransitionTimes:
                        type: object
                        additionalProperties:
                          type: string
                          format: date-time
                        description: When each state was last entered.
                      lastUpdateTime:
                        type: string
                        format: date-time
                        description: When this status last changed.
                        nullable: true
                      head:
                        type: object
                        properties:
                          podName:
                            type: string
                            description: The head pod's name.
                          podIP:
                            type: string
                            description: The head pod's address.
                          serviceName:
                            type: string
                            description: The name of the head's Service.
                          serviceIP:
                            type: string
                            description: The Service's address, or the pod's if it
                              is headless.
                        description: Where the head is.
                      endpoints:
                        type: object
                        additionalProperties:
                          type: string
                        description: The head Service's node ports, or else target
                          ports.
                      desiredWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods there should be.
                      minWorkerReplicas:
                        type: integer
                        format: int32
                        description: The fewest worker pods that the bounds allow.
                      maxWorkerReplicas:
                        type: integer
                        format: int32
                        description: The most worker pods that the bounds allow.
                      availableWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are running.
                      readyWorkerReplicas:
                        type: integer
                        format: int32
                        description: How many worker pods are ready.
                      desiredCPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredMemory:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredGPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      desiredTPU:
                        x-kubernetes-int-or-string: true
                        description: The sum over all desired pods of requests, or
                          else limits.
                      lastValidSpec:
                        type: string
                        description: Compressed. It is used while the spec is invalid.
                    description: The cluster as it is.
                  applicationStatuses:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        status:
                          type: string
                          description: Such as RUNNING.
                        message:
                          type: string
                          description: Ray's explanation of that status.
                        serveDeploymentStatuses:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              status:
                                type: string
                                description: Such as HEALTHY.
                              message:
                                type: string
                                description: Ray's explanation of that status.
                            description: One deployment, as Ray reports it.
                          description: By name.
                      description: One application, as Ray reports it.
                    description: By name.
                  targetCapacity:
                    type: integer
                    format: int32
                    description: Its share of replicas in an incremental upgrade.
                  trafficRoutedPercent:
                    type: integer
                    format: int32
                    description: Its share of the traffic, likewise.
                  lastTrafficMigratedTime:
                    type: string
                    format: date-time
                    description: When that last changed.
                description: One cluster, and what it serves.
              lastUpdateTime:
                type: string
                format: date-time
                description: When this status last changed.
            description: The service as it is.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: Ray Serve applications, on a cluster that is replaced without
          downtime.
    deprecated: true
