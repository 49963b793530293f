# A cluster of three nodes, for any namespace of Kubernetes 1.30 or later. docs/guides/deploy.md explains it.
# Name your own build of the Dockerfile as the image, and then:
#
#   kubectl create secret generic tidegate --from-literal=auth=$(openssl rand -hex 32) --from-literal=cluster=$(openssl rand -hex 32)
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidegate
  labels:
    app.kubernetes.io/name: tidegate
data:
  tidegate.yaml: |
    auth:
      secret_file: /run/secrets/tidegate/auth
    cluster:
      listen: 0.0.0.0:7422
      peers:
        - tidegate-0.tidegate-peers:7422
        - tidegate-1.tidegate-peers:7422
        - tidegate-2.tidegate-peers:7422
      secret_file: /run/secrets/tidegate/cluster
---
# For clients. It leads only to nodes that are ready.
apiVersion: v1
kind: Service
metadata:
  name: tidegate
  labels:
    app.kubernetes.io/name: tidegate
spec:
  selector:
    app.kubernetes.io/name: tidegate
  ports:
    - name: http
      port: 8080
      targetPort: http
---
# Gives each pod the name by which its peers call it.
apiVersion: v1
kind: Service
metadata:
  name: tidegate-peers
  labels:
    app.kubernetes.io/name: tidegate
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node is ready only after it has reached its peers
  selector:
    app.kubernetes.io/name: tidegate
  ports:
    - name: peers
      port: 7422
      targetPort: peers
---
# Three voters can do without one.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidegate
  labels:
    app.kubernetes.io/name: tidegate
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tidegate
  labels:
    app.kubernetes.io/name: tidegate
spec:
  replicas: 3 # further ones serve connections, and do not vote
  serviceName: tidegate-peers
  podManagementPolicy: Parallel # the first pod cannot get ready alone; updates still go one by one
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: tidegate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tidegate
    spec:
      terminationGracePeriodSeconds: 30 # for preStop, and the ten seconds in which a node stops
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: tidegate
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: tidegate
      containers:
        - name: tidegate
          image: registry.example.com/tidegate:0.1.0
          env:
            - name: TIDEGATE_CONFIG
              value: /etc/tidegate/tidegate.yaml
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: TIDEGATE_CLUSTER_ADVERTISE
              value: $(POD_NAME).tidegate-peers:7422
          ports:
            - name: http
              containerPort: 8080
            - name: peers
              containerPort: 7422
          # A restart does not help a node that lacks its cluster, so only readiness asks /readyz.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300 # a large store takes a while to open
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # until the service sends no more clients here
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi } # the default limits follow it
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /etc/tidegate, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/tidegate, readOnly: true }
      volumes:
        - name: settings
          configMap:
            name: tidegate
        - name: secrets
          secret:
            secretName: tidegate
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
