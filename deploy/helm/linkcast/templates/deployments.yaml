{{- range $role, $own := .Values.roles }}
{{- if $own.replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "linkcast.name" $ }}-{{ $role }}
  labels:
    {{- include "linkcast.labels" $ | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "linkcast.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "linkcast.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      annotations:
        checksum/config: {{ $.Values.config | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8781"
    spec:
      automountServiceAccountToken: false
      # They would add LINKCAST_* variables, which linkcast reads as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "linkcast.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $role }}
      containers:
        - name: linkcast
          image: "{{ required "set image.repository to your build of deploy/Dockerfile" $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [run, --role={{ $role }}]
          env:
            - {name: LINKCAST_CONFIG, value: /etc/linkcast/linkcast.toml}
            - {name: CREDENTIALS_DIRECTORY, value: /run/credentials}
            - {name: LINKCAST_HEALTH__HOST, value: "0.0.0.0"}
            {{- if eq $role "api" }}
            - {name: LINKCAST_API__HOST, value: "0.0.0.0"}
            {{- end }}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8781}
            {{- if eq $role "api" }}
            - {name: api, containerPort: 8780}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/linkcast, readOnly: true}
            - {name: credentials, mountPath: /run/credentials, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: {{ include "linkcast.name" $ }}
        - name: credentials
          secret:
            secretName: {{ $.Values.secret.name | quote }}
            defaultMode: 288 # 0440
            # Named, so that a pod does not start while one is missing.
            items:
              {{- range concat (list "database.url") (ternary (list "api.token") list (eq $role "api")) $.Values.secret.extraKeys }}
              - {key: {{ quote . }}, path: {{ quote . }}}
              {{- end }}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "linkcast.name" $ }}-{{ $role }}
  labels:
    {{- include "linkcast.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # An outage of Kafka or Postgres makes every pod unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "linkcast.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
{{- end }}
