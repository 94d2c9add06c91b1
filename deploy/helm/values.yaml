server:
  # Build it from deploy/Dockerfile, and push it to your own registry.
  image: sayso:0.1.0
  replicas: 2
  # Secrets that you have made. Each key becomes a variable. One must be SAYSO_DATABASE_URL.
  existingSecrets: [sayso]
  # Any other variable, such as SAYSO_OIDC_ISSUER or OTEL_EXPORTER_OTLP_ENDPOINT.
  env: {}
  # How long a start may take, with its migrations. One that is cut off is rolled back.
  startSeconds: 1800
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  # Laid over the pod's spec: imagePullSecrets, nodeSelector, tolerations, serviceAccountName and so on.
  pod: {}
  volumes: []
  volumeMounts: []

# Each is a Deployment of your own image, which has your agents and the `sayso` command:
#   support: {image: example.com/shop:1.4, app: "shop.agents:sayso", existingSecrets: [shop]}
workers: {}

# What a worker has unless it says otherwise.
workerDefaults:
  replicas: 2
  # One of these must have a worker's key as SAYSO_KEY.
  existingSecrets: []
  env: {}
  concurrency: 10
  # On a stop, runs get this long to pause or end. Then no new call starts.
  graceSeconds: 30
  # After that, calls in flight get this long. One that is cut off leaves its run stuck.
  longestCallSeconds: 300
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  podAnnotations: {}
  pod: {}
  volumes: []
  volumeMounts: []

# There is one if it has a host. SAYSO_PUBLIC_URL is then https://HOST/PATH, unless `server.env` has another.
ingress:
  host: ""
  path: /
  className: ""
  tlsSecret: ""
  # Have your controller allow bodies of 32 MB, and wait 90 s for an answer.
  annotations: {}
