- {op: replace, path: /spec/replicas, value: 3}
- {op: add, path: /spec/podManagementPolicy, value: Parallel}
# A rolling update waits until the new pod has taken its share.
- {op: add, path: /spec/minReadySeconds, value: 30}
- {op: remove, path: /spec/volumeClaimTemplates}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: state, emptyDir: {}} # only a cache
- op: add
  path: /spec/template/spec/containers/0/env
  value: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
- op: add
  path: /spec/template/spec/topologySpreadConstraints
  value:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {app.kubernetes.io/name: driftwatch}}
