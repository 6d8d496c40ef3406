{{- $config := omit .Values.configuration "enabled" | toYaml }}
{{- $logsToFile := and .Values.logging.baseDir .Values.logging.fileName }}
{{- /* Helm drops a key that is set to null, its default included. */}}
{{- $elects := ne (toString .Values.leaderElectionEnabled) "false" }}
{{- $replicas := ternary 1 .Values.replicas (kindIs "invalid" .Values.replicas) }}
{{- if contains "kuberay/operator" .Values.image.repository }}
{{- fail "image.repository is still KubeRay's: set it to an image built from Trimtab's Dockerfile" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  {{- /* Without a Lease, two would both act. */}}
  replicas: {{ ternary $replicas (min $replicas 1) $elects }}
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" $elects }}
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $component := dict "app.kubernetes.io/component" (.Values.componentOverride | default "operator") }}
        {{- merge (include "trimtab.selector" . | fromYaml) (.Values.labels | default dict) $component | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (sha256sum $config)) (.Values.annotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "trimtab.account" . }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      # Not an anti-affinity: this keeps them apart wherever there are two nodes, and still runs on one.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "trimtab.selector" . | nindent 14 }}
      containers:
        - name: trimtab
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [trimtab, run]
          args:
            - --workloads={{ include "trimtab.families" . }}
            - --enable-leader-election={{ $elects }}
            - --enable-metrics={{ .Values.metrics.enabled | default false }}
            {{- if .Values.drainOnCordon }}
            - --drain-on-cordon
            {{- end }}
            {{- if .Values.useKubernetesProxy }}
            - --use-kubernetes-proxy
            {{- end }}
            {{- $gates := list }}
            {{- range .Values.featureGates }}{{ $gates = append $gates (printf "%s=%t" .name .enabled) }}{{ end }}
            {{- $flags := dict
              "watch-namespace" (include "trimtab.watched" .)
              "leader-election-namespace" .Values.leaderElectionNamespace
              "numaflow-config-namespace" .Values.numaflow.configNamespace
              "reconcile-concurrency" .Values.reconcileConcurrency
              "qps" (maxf 0 (.Values.kubeClient).qps)
              "burst" (.Values.kubeClient).burst
              "feature-gates" (join "," $gates)
              "enable-batch-scheduler" (.Values.batchScheduler).enabled
              "batch-scheduler" (.Values.batchScheduler).name
              "log-stdout-encoder" .Values.logging.stdoutEncoder
              "log-file-encoder" (and $logsToFile .Values.logging.fileEncoder)
              "log-file-path" (and $logsToFile (printf "%s/%s" .Values.logging.baseDir .Values.logging.fileName))
              "config" (and .Values.configuration.enabled "/etc/trimtab/config.yaml") }}
            {{- range $flag, $value := $flags }}
            {{- with $value }}
            - {{ printf "--%s=%v" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson (.Values.env | default list) }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8082}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            {{- include "trimtab.probe" (list "/healthz" .Values.livenessProbe) | nindent 12 }}
          readinessProbe:
            {{- include "trimtab.probe" (list "/readyz" .Values.readinessProbe) | nindent 12 }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts:
            {{- if .Values.configuration.enabled }}
            - {name: config, mountPath: /etc/trimtab, readOnly: true}
            {{- end }}
            {{- if $logsToFile }}
            - {name: logs, mountPath: {{ quote .Values.logging.baseDir }}}
            {{- end }}
      volumes:
        {{- if .Values.configuration.enabled }}
        - {name: config, configMap: {name: {{ include "trimtab.name" . }}}}
        {{- end }}
        {{- if $logsToFile }}
        - {name: logs, emptyDir: { {{- with .Values.logging.sizeLimit }}sizeLimit: {{ quote . }}{{ end -}} }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  publishNotReadyAddresses: true # Its metrics matter most when it is not ready.
  selector:
    {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.service.port }}, targetPort: metrics}
{{- if .Values.configuration.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
data:
  config.yaml: {{ quote $config }}
{{- end }}
