# The server, for a PostgreSQL outside the cluster. Set the image to one that you have built and pushed, then:
#   kubectl create secret generic sayso --from-literal=SAYSO_DATABASE_URL=... --from-literal=SAYSO_ENCRYPTION_KEY=...
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl exec deploy/sayso -- sayso keys create ops --role admin
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sayso
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: sayso}
  template:
    metadata:
      labels: {app: sayso}
    spec:
      # A Service named sayso would otherwise put SAYSO_PORT and the like into the environment.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: sayso}
      containers:
        - name: sayso
          image: sayso:0.1.0
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: sayso}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Not /readyz: restarting the server does not bring a database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # Time for the Service to stop sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: sayso
spec:
  selector: {app: sayso}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sayso
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: sayso}
