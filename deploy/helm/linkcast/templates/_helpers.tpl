{{- define "linkcast.name" -}}
{{- ternary .Release.Name (printf "%s-linkcast" .Release.Name) (contains "linkcast" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "linkcast.selector" -}}
app.kubernetes.io/name: linkcast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "linkcast.labels" -}}
{{ include "linkcast.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
