{{- $monitor := .Values.metrics.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ $monitor.namespace | default .Release.Namespace }}
  labels: {{ toJson ($monitor.additionalLabels | default $monitor.selector | default dict) }}
spec:
  namespaceSelector:
    matchNames: [{{ .Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ $monitor.interval }}, honorLabels: {{ $monitor.honorLabels }}}
{{- end }}
{{- if .Values.metrics.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ $monitor.namespace | default .Release.Namespace }}
  labels: {{ toJson ($monitor.additionalLabels | default dict) }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" . }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {grafana_dashboard: "1"}
data:
  trimtab.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
