---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: monovertexrollouts.numaplane.numaproj.io
spec:
  group: numaplane.numaproj.io
  scope: Namespaced
  names:
    kind: MonoVertexRollout
    listKind: MonoVertexRolloutList
    plural: monovertexrollouts
    singular: monovertexrollout
    categories:
    - all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: upgrade in progress
      type: string
      jsonPath: .status.upgradeInProgress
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
              monoVertex:
                type: object
                properties:
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Its spec, as Numaflow takes it.
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: One that is taken out here is taken off the child.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Likewise.
                    description: For the child. Placeholders such as {{.pipeline-name}}
                      are filled in.
                required:
                - spec
                description: The Numaflow object that you want.
              strategy:
                type: object
                properties:
                  progressive:
                    type: object
                    properties:
                      assessmentSchedule:
                        type: string
                        description: delay,end,period,interval in seconds.
                      forcePromote:
                        type: boolean
                        description: Promote every trial unjudged, and drain nothing.
                    description: How a trial is judged.
                  analysis:
                    type: object
                    properties:
                      args:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: As the template declares it.
                            value:
                              type: string
                              description: The value.
                            valueFrom:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where Argo Rollouts finds it instead.
                          required:
                          - name
                          description: A value for an analysis template.
                        description: Values for the templates.
                      templates:
                        type: array
                        items:
                          type: object
                          properties:
                            templateName:
                              type: string
                              description: Its name.
                            clusterScope:
                              type: boolean
                              description: It is a ClusterAnalysisTemplate.
                          description: An AnalysisTemplate.
                        description: They are merged into one run.
                    description: What Argo Rollouts must confirm once a trial is healthy.
                  pauseResume:
                    type: object
                    properties:
                      fastResume:
                        type: boolean
                        description: Return to the earlier number of pods, not to
                          scale.min.
                    description: How a pause ends.
                description: How changes are made.
              riders:
                type: array
                items:
                  type: object
                  properties:
                    definition:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A whole manifest. The child's name is appended
                        to its own.
                    progressive:
                      type: boolean
                      description: Whether an edit of it calls for a trial.
                  description: An object that is made for each child, and goes with
                    it.
                description: Objects that go with each child.
            required:
            - monoVertex
            description: The MonoVertex that you want, and how to get there.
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
              phase:
                type: string
                enum:
                - ''
                - Deployed
                - Failed
                - Pending
                description: Whether the spec is applied.
              message:
                type: string
                description: Why it is not.
              lastFailureTime:
                type: string
                format: date-time
                description: When the phase last became Failed.
              upgradeInProgress:
                type: string
                description: PipelinePauseAndDrain, Progressive or nothing.
              nameCount:
                type: integer
                format: int32
                description: The number in the next child's name.
              riders:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: The promoted child's riders, by kind and name.
              progressiveStatus:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The latest trial, and the child that it would replace.
              promotedPodSelector:
                type: string
                description: Selects the promoted child's pods.
            description: How things stand.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        required:
        - spec
        description: A MonoVertex whose risky changes are tried beside the version
          in service.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelinerollouts.numaplane.numaproj.io
spec:
  group: numaplane.numaproj.io
  scope: Namespaced
  names:
    kind: PipelineRollout
    listKind: PipelineRolloutList
    plural: pipelinerollouts
    singular: pipelinerollout
    categories:
    - all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: upgrade in progress
      type: string
      jsonPath: .status.upgradeInProgress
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
              pipeline:
                type: object
                properties:
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Its spec, as Numaflow takes it.
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: One that is taken out here is taken off the child.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Likewise.
                    description: For the child. Placeholders such as {{.pipeline-name}}
                      are filled in.
                required:
                - spec
                description: The Numaflow object that you want.
              strategy:
                type: object
                properties:
                  progressive:
                    type: object
                    properties:
                      assessmentSchedule:
                        type: string
                        description: delay,end,period,interval in seconds.
                      forcePromote:
                        type: boolean
                        description: Promote every trial unjudged, and drain nothing.
                    description: How a trial is judged.
                  analysis:
                    type: object
                    properties:
                      args:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: As the template declares it.
                            value:
                              type: string
                              description: The value.
                            valueFrom:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: Where Argo Rollouts finds it instead.
                          required:
                          - name
                          description: A value for an analysis template.
                        description: Values for the templates.
                      templates:
                        type: array
                        items:
                          type: object
                          properties:
                            templateName:
                              type: string
                              description: Its name.
                            clusterScope:
                              type: boolean
                              description: It is a ClusterAnalysisTemplate.
                          description: An AnalysisTemplate.
                        description: They are merged into one run.
                    description: What Argo Rollouts must confirm once a trial is healthy.
                  pauseResume:
                    type: object
                    properties:
                      fastResume:
                        type: boolean
                        description: Return to the earlier number of pods, not to
                          scale.min.
                    description: How a pause ends.
                  ppnd:
                    type: object
                    properties:
                      fastResume:
                        type: boolean
                        description: Return to the earlier number of pods, not to
                          scale.min.
                    description: How a pause ends.
                  recycleStrategy:
                    type: object
                    properties:
                      scaleFactor:
                        type: integer
                        format: int32
                        description: With this percentage of its earlier pods.
                    description: How a retired pipeline is drained.
                description: How changes are made.
              riders:
                type: array
                items:
                  type: object
                  properties:
                    definition:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A whole manifest. The child's name is appended
                        to its own.
                    progressive:
                      type: boolean
                      description: Whether an edit of it calls for a trial.
                    perVertex:
                      type: boolean
                      description: Make one for each vertex, with {{.vertex-name}}
                        filled in.
                  description: An object that is made for each pipeline or for each
                    of its vertices, and goes with it.
                description: Objects that go with each child.
            required:
            - pipeline
            description: The Pipeline that you want, and how to get there.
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
              phase:
                type: string
                enum:
                - ''
                - Deployed
                - Failed
                - Pending
                description: Whether the spec is applied.
              message:
                type: string
                description: Why it is not.
              lastFailureTime:
                type: string
                format: date-time
                description: When the phase last became Failed.
              upgradeInProgress:
                type: string
                description: PipelinePauseAndDrain, Progressive or nothing.
              nameCount:
                type: integer
                format: int32
                description: The number in the next child's name.
              riders:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: The promoted child's riders, by kind and name.
              progressiveStatus:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The latest trial, and the child that it would replace.
              pauseStatus:
                type: object
                properties:
                  lastPauseBeginTime:
                    type: string
                    format: date-time
                    description: When it began.
                  lastPausePhaseChangeTime:
                    type: string
                    format: date-time
                    description: When Pausing became Paused.
                  lastPauseEndTime:
                    type: string
                    format: date-time
                    description: When it ended.
                description: The latest pause.
            description: How things stand.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        required:
        - spec
        description: A Pipeline that is changed without losing the messages in its
          buffers.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: isbservicerollouts.numaplane.numaproj.io
spec:
  group: numaplane.numaproj.io
  scope: Namespaced
  names:
    kind: ISBServiceRollout
    listKind: ISBServiceRolloutList
    plural: isbservicerollouts
    singular: isbservicerollout
    categories:
    - all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: upgrade in progress
      type: string
      jsonPath: .status.upgradeInProgress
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
              interStepBufferService:
                type: object
                properties:
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Its spec, as Numaflow takes it.
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: One that is taken out here is taken off the child.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: Likewise.
                    description: For the child. Placeholders such as {{.pipeline-name}}
                      are filled in.
                required:
                - spec
                description: The Numaflow object that you want.
              strategy:
                type: object
                properties:
                  progressive:
                    type: object
                    properties:
                      assessmentSchedule:
                        type: string
                        description: delay,end,period,interval in seconds.
                      forcePromote:
                        type: boolean
                        description: Promote every trial unjudged, and drain nothing.
                    description: How a trial is judged.
                description: How changes are made.
              riders:
                type: array
                items:
                  type: object
                  properties:
                    definition:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A whole manifest. The child's name is appended
                        to its own.
                    progressive:
                      type: boolean
                      description: Whether an edit of it calls for a trial.
                  description: An object that is made for each child, and goes with
                    it.
                description: Objects that go with each child.
            required:
            - interStepBufferService
            description: The InterStepBufferService that you want, and how to get
              there.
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
              phase:
                type: string
                enum:
                - ''
                - Deployed
                - Failed
                - Pending
                description: Whether the spec is applied.
              message:
                type: string
                description: Why it is not.
              lastFailureTime:
                type: string
                format: date-time
                description: When the phase last became Failed.
              upgradeInProgress:
                type: string
                description: PipelinePauseAndDrain, Progressive or nothing.
              nameCount:
                type: integer
                format: int32
                description: The number in the next child's name.
              riders:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: The promoted child's riders, by kind and name.
              progressiveStatus:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The latest trial, and the child that it would replace.
              pauseRequestStatus:
                type: object
                properties:
                  lastPauseBeginTime:
                    type: string
                    format: date-time
                    description: When it began.
                  lastPausePhaseChangeTime:
                    type: string
                    format: date-time
                    description: When Pausing became Paused.
                  lastPauseEndTime:
                    type: string
                    format: date-time
                    description: When it ended.
                description: The latest pause.
            description: How things stand.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        required:
        - spec
        description: An InterStepBufferService that is changed without losing the
          messages in it.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: numaflowcontrollerrollouts.numaplane.numaproj.io
spec:
  group: numaplane.numaproj.io
  scope: Namespaced
  names:
    kind: NumaflowControllerRollout
    listKind: NumaflowControllerRolloutList
    plural: numaflowcontrollerrollouts
    singular: numaflowcontrollerrollout
    categories:
    - all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: upgrade in progress
      type: string
      jsonPath: .status.upgradeInProgress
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
              controller:
                type: object
                properties:
                  version:
                    type: string
                    description: One of the versions in the operator's controller
                      definitions.
                  instanceID:
                    type: string
                    description: Tells several controllers apart.
                required:
                - version
                description: The Numaflow controller that you want in this namespace.
            required:
            - controller
            description: The Numaflow controller that you want, changed without losing
              data.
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
              phase:
                type: string
                enum:
                - ''
                - Deployed
                - Failed
                - Pending
                description: Whether the spec is applied.
              message:
                type: string
                description: Why it is not.
              lastFailureTime:
                type: string
                format: date-time
                description: When the phase last became Failed.
              upgradeInProgress:
                type: string
                description: PipelinePauseAndDrain, Progressive or nothing.
              pauseRequestStatus:
                type: object
                properties:
                  lastPauseBeginTime:
                    type: string
                    format: date-time
                    description: When it began.
                  lastPausePhaseChangeTime:
                    type: string
                    format: date-time
                    description: When Pausing became Paused.
                  lastPauseEndTime:
                    type: string
                    format: date-time
                    description: When it ended.
                description: The latest pause.
            description: How things stand.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: A namespace's Numaflow controller, changed while its pipelines
          are drained.
        x-kubernetes-validations:
        - rule: self.metadata.name.startsWith('numaflow-controller')
          message: the name must begin with numaflow-controller
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: numaflowcontrollers.numaplane.numaproj.io
spec:
  group: numaplane.numaproj.io
  scope: Namespaced
  names:
    kind: NumaflowController
    listKind: NumaflowControllerList
    plural: numaflowcontrollers
    singular: numaflowcontroller
    categories:
    - all
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      priority: 0
    - name: upgrade in progress
      type: string
      jsonPath: .status.upgradeInProgress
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
              version:
                type: string
                description: One of the versions in the operator's controller definitions.
              instanceID:
                type: string
                description: Tells several controllers apart.
            required:
            - version
            description: The Numaflow controller that you want in this namespace.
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
              phase:
                type: string
                enum:
                - ''
                - Deployed
                - Failed
                - Pending
                description: Whether the spec is applied.
              message:
                type: string
                description: Why it is not.
              lastFailureTime:
                type: string
                format: date-time
                description: When the phase last became Failed.
              upgradeInProgress:
                type: string
                description: PipelinePauseAndDrain, Progressive or nothing.
            description: How things stand.
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
        description: One installed version of Numaflow's controller.
