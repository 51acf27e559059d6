# yaml-language-server: $schema=schema.json
# For deploy/compose.yaml, whose producer is `driftwatch demo --to-kafka`.
kafka:
  bootstrap_servers: kafka:9092
http:
  host: 0.0.0.0
  token: ${DRIFTWATCH_TOKEN}
  public_url: http://127.0.0.1:9464
state_dir: /var/lib/driftwatch
monitors:
  - name: loans
    topic: applications
    label: decision
    prediction: p_declined
    model_version: model
    outcomes: {topic: decisions, key: application_id, wait: 15s}
    reference: {rows: 10000}
    window: {rows: 5000, hop: 1000}
