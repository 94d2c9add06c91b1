{{/*
What the server and a worker share. Each takes `name`, and `values` from values.yaml.
*/}}

{{- define "sayso.podMetadata" -}}
labels:
  app: {{ .name | quote }}
{{- with .values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "sayso.podDefaults" -}}
# A Service named sayso would otherwise put SAYSO_PORT and the like into the environment.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app: {{ .name | quote }}}
volumes: {{- prepend .values.volumes (dict "name" "tmp" "emptyDir" dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "sayso.pod" -}}
{{ mergeOverwrite (include "sayso.podDefaults" . | fromYaml) .values.pod | toYaml }}
{{- end }}

{{/* Also takes `env`: the variables that the chart works out. Those in `values` win. */}}
{{- define "sayso.container" -}}
image: {{ .values.image | quote }}
command: [sayso]
{{- with .values.existingSecrets }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- with mergeOverwrite .env .values.env }}
env:
  {{- range $name, $value := . }}
  - name: {{ quote $name }}
    value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
{{- end }}
resources: {{- toYaml .values.resources | nindent 2 }}
volumeMounts: {{- prepend .values.volumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "sayso.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name | quote }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: {{ .name | quote }}}
{{- end }}
