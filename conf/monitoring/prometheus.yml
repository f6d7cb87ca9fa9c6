# prometheus --config.file=prometheus.yml, or copy the two lists into a configuration of your own.
# Relative paths start at this file's folder.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert PenstockDown looks for this name.
  - job_name: penstock
    static_configs:
      # A host name here must be one that the daemon answers to: see its setting http.hosts.
      - targets: ["127.0.0.1:7460"]
    # If the daemon has auth.token_file:
    #authorization:
    #  credentials_file: /etc/prometheus/penstock-token
    # If it has http.certificate_file. Leave out tls_config if the system trusts the certificate.
    #scheme: https
    #tls_config:
    #  ca_file: /etc/prometheus/penstock-ca.pem
