{{- $name := .Release.Name }}
{{- $server := dict "name" $name "values" .Values.server "env" dict }}
{{- with .Values.ingress }}{{ if .host }}
{{- $_ := set $server.env "SAYSO_PUBLIC_URL" (printf "https://%s%s" .host (trimSuffix "/" .path)) }}
{{- end }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
spec:
  replicas: {{ .Values.server.replicas }}
  progressDeadlineSeconds: {{ add .Values.server.startSeconds 60 }}
  strategy:
    # A migration takes every old replica out of service at once, so all the new ones start together.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {app: {{ quote $name }}}
  template:
    metadata: {{- include "sayso.podMetadata" $server | nindent 6 }}
    spec:
      {{- include "sayso.pod" $server | nindent 6 }}
      # The wait before a stop, 20 s for requests, and 15 s for a webhook that is being sent.
      terminationGracePeriodSeconds: 45
      containers:
        - name: sayso
          {{- include "sayso.container" $server | nindent 10 }}
          args: [serve, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: {{ div .Values.server.startSeconds 2 }}
          # Not /readyz: restarting the server does not bring a database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 4
          lifecycle:
            # Time for the Service to stop sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
spec:
  selector: {app: {{ quote $name }}}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
{{ include "sayso.disruptionBudget" $server }}
