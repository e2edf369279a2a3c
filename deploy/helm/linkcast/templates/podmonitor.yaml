{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "linkcast.name" . }}
  labels:
    {{- include "linkcast.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # So that the job is "linkcast", as the alert rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "linkcast.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: health
{{- end }}
