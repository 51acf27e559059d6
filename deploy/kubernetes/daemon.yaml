apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: driftwatch
spec:
  serviceName: driftwatch
  replicas: 1 # a second one would judge every monitor again; for more, see ../kubernetes-cluster
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: driftwatch
          image: driftwatch
          ports: [{name: http, containerPort: 9464}]
          envFrom: [{secretRef: {name: driftwatch}}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120 # a large state file is checked before anything is served
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/driftwatch, readOnly: true}
            - {name: state, mountPath: /var/lib/driftwatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: driftwatch}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: driftwatch
spec:
  clusterIP: None
  ports: [{name: http, port: 9464, targetPort: http}]
