# An example. The token is a viewer's, and tls.crt is in the coordinator's state folder.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: refit-coordinator
    scheme: https
    authorization: {credentials_file: refit.token}
    tls_config: {ca_file: tls.crt}
    static_configs:
      - targets: [coordinator.example.com:7440] # and each standby

  - job_name: refit-agent
    static_configs:
      - targets: [node-1.example.com:7442]
