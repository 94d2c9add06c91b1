{{- range $key, $given := .Values.workers }}
{{- $values := mergeOverwrite (deepCopy $.Values.workerDefaults) $given }}
{{- $_ := required (printf "workers.%s needs an image" $key) $values.image }}
{{- $name := printf "%s-%s" $.Release.Name $key }}
{{- $worker := dict "name" $name "values" $values "env" (dict "SAYSO_URL" (printf "http://%s:8000" $.Release.Name)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: {{ quote $name }}}
  template:
    metadata: {{- include "sayso.podMetadata" $worker | nindent 6 }}
    spec:
      {{- include "sayso.pod" $worker | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $values.graceSeconds $values.longestCallSeconds }}
      containers:
        - name: worker
          {{- include "sayso.container" $worker | nindent 10 }}
          args:
            - worker
            - {{ required (printf "workers.%s needs an app, such as app:sayso" $key) $values.app | quote }}
            - --concurrency={{ int $values.concurrency }}
            - --grace={{ int $values.graceSeconds }}
---
{{ include "sayso.disruptionBudget" $worker }}
{{- end }}
