apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "linkcast.name" . }}
  labels:
    {{- include "linkcast.labels" . | nindent 4 }}
data:
  linkcast.toml: {{ .Values.config | quote }}
