{{- define "trimtab.name" -}}
{{ .Values.fullnameOverride | default .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "trimtab.account" -}}
{{ .Values.serviceAccount.name | default (include "trimtab.name" .) }}
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "trimtab" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.metadata" -}}
name: {{ include "trimtab.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "trimtab.selector" . | nindent 2 }}
{{- end }}

{{/* With commas. Empty means all. */}}
{{- define "trimtab.watched" -}}
{{- if .Values.watchNamespace }}{{ join "," .Values.watchNamespace | nospace }}
{{- else if .Values.singleNamespaceInstall }}{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "trimtab.families" -}}
{{- $families := compact (list (ternary "ray" "" .Values.ray.enabled) (ternary "numaflow" "" .Values.numaflow.enabled)) }}
{{- join "," $families | required "set ray.enabled or numaflow.enabled" }}
{{- end }}

{{/* From a path and a probe's values. Only timings are taken: KubeRay's chart ignores a handler too. */}}
{{- define "trimtab.probe" -}}
{{- $timings := omit (last . | default dict) "httpGet" "exec" "tcpSocket" "grpc" }}
{{- set $timings "httpGet" (dict "path" (first .) "port" "probes") | toYaml }}
{{- end }}

{{/* A Role in the namespace `within`, or else a ClusterRole, and its binding. */}}
{{- define "trimtab.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .within) }}
{{- $metadata := dict "name" .name }}
{{- with .within }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "trimtab.account" .root }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
