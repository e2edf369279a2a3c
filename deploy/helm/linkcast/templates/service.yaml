{{- if .Values.roles.api.replicas }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "linkcast.name" . }}
  labels:
    {{- include "linkcast.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "linkcast.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
{{- end }}
