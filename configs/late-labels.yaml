# yaml-language-server: $schema=schema.json
# Payments are scored at once. A chargeback comes up to 30 days later, and for most payments none ever does.
kafka:
  bootstrap_servers: 127.0.0.1:9092
http:
  token: ${DRIFTWATCH_TOKEN} # for `reference promote` and `incident ack`
events:
  topic: driftwatch-events
monitors:
  - name: fraud
    topic: payments
    time: created_at
    entity: customer_id
    prediction:
      score: fraud_score
      threshold: 0.3
      cost: {false_negative: amount, false_positive: 5}
    model_version: model
    label: outcome # a field of the chargeback
    outcomes:
      topic: chargebacks
      key: payment_id
      time: reported_at
      wait: 30d
      default: ok
      where: {status: approved} # a declined payment can never be charged back
    timezone: Europe/Berlin
    expected:
      - {from: "2027-11-26T00:00+01:00", until: "2027-11-30T00:00+01:00", reason: Black Friday}
    page_when: 0.2%
    alert_labels: {team: risk}
