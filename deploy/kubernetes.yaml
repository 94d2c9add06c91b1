# Made from deploy/helm by `make manifest`. See docs/how-to/kubernetes.md.
---
# Source: sayso/templates/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "sayso"
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: "sayso"}

---
# Source: sayso/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: "sayso"
spec:
  selector: {app: "sayso"}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# Source: sayso/templates/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "sayso"
spec:
  replicas: 2
  progressDeadlineSeconds: 1860
  strategy:
    # A migration takes every old replica out of service at once, so all the new ones start together.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {app: "sayso"}
  template:
    metadata:
      labels:
        app: "sayso"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app: sayso
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      # The wait before a stop, 20 s for requests, and 15 s for a webhook that is being sent.
      terminationGracePeriodSeconds: 45
      containers:
        - name: sayso
          image: "sayso:0.1.0"
          command: [sayso]
          envFrom:
            - secretRef: {name: "sayso"}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 250m
              memory: 256Mi
          volumeMounts:
            - mountPath: /tmp
              name: tmp
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args: [serve, --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 900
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
