{{- with .Values.ingress }}{{ if .host -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote $.Release.Name }}
  annotations: {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: {{ quote .path }}
            pathType: Prefix
            backend:
              service:
                name: {{ quote $.Release.Name }}
                port: {name: http}
{{- end }}{{ end }}
