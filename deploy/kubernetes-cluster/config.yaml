kafka: {bootstrap_servers: "kafka:9092"}
cluster: {group: driftwatch, advertise: "http://${POD_IP}:9464"} # with IPv6: http://[${POD_IP}]:9464
http: {host: 0.0.0.0, token: "${DRIFTWATCH_TOKEN}", public_url: "http://driftwatch:9464"}
state_dir: /var/lib/driftwatch/cache
defaults: {label: outcome}
monitors:
  - {topics: "scored-*"}
  - {name: churn, topic: scored-customers, label: churned}
