# yaml-language-server: $schema=schema.json
# A model server's requests and responses, and labels that come as a list for each request.
kafka:
  bootstrap_servers: 127.0.0.1:9092
monitors:
  - name: churn
    topic: mlserver-input
    payload: open_inference
    responses: {topic: mlserver-output, key: id, wait: 1m}
    prediction: predict_proba.1
    model_version: model_version
    label: churned
    outcomes: {topic: labels, key: id, wait: 7d}
