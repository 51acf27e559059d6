# An example. Give each receiver its real integration; as they stand, they notify nobody.
route:
  receiver: tickets
  # By all labels: one notification for an incident in a deployment, whatever becomes of its rule or of the daemon.
  group_by: ["..."]
  # Long enough for a page to arrive and silence the ticket for the same incident.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity="info"]
      receiver: nobody
    - matchers: [kind="quality"]
      receiver: producers
    # A monitor's `alert_labels` are on all its alerts: here, {team: risk}.
    - matchers: [team="risk", severity="page"]
      receiver: risk-pager
    - matchers: [severity="page"]
      receiver: pager

# Each `equal` must list every label that tells your deployments apart, or staging silences production. These are the
# usual ones; a label that neither alert has does no harm.
inhibit_rules:
  # An incident that pages needs no ticket as well.
  - source_matchers: [alertname="DriftwatchConceptDriftLarge"]
    target_matchers: [alertname="DriftwatchConceptDrift"]
    equal: [monitor, incident, job, namespace, cluster, service, env, environment, prometheus]
  # A fault in the pipeline silences the drift that it causes. A large concept change, or a worse model, still pages.
  - source_matchers: [alertname=~"DriftwatchDataQuality|DriftwatchRejectingRecords|DriftwatchLabelsMissing"]
    target_matchers: [alertname=~"DriftwatchConceptDrift|DriftwatchCovariateDrift|DriftwatchPriorDrift|DriftwatchAffinityLow"]
    equal: [monitor, job, namespace, cluster, service, env, environment, prometheus]
  - source_matchers: [alertname="DriftwatchBlind"]
    target_matchers: [alertname=~"DriftwatchLagging|DriftwatchStale|DriftwatchRejectingRecords|DriftwatchLabelsMissing"]
    equal: [monitor, job, namespace, cluster, service, env, environment, prometheus]
  - source_matchers: [alertname="DriftwatchDown"]
    target_matchers: [alertname="DriftwatchAbsent"]
    equal: [job, namespace, cluster, service, env, environment, prometheus]

receivers:
  - name: nobody
  - name: tickets
  - name: producers
  - name: pager
  - name: risk-pager
