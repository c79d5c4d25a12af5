# Refit's coordinator. `refit-coordinator --check` checks this file and the host. A relative path starts at this folder.
# What is commented out shows the default, or an example where the text says so.

# The database, keys, bundles, images and feeds. Another folder also needs ReadWritePaths= in the unit.
state: /var/lib/refit-coordinator

# The HTTPS API and dashboard, and the port that agents connect to. Other hosts need an address such as 0.0.0.0.
#api_listen: 127.0.0.1:7440
#link_listen: 127.0.0.1:7441

# More names for the certificate, when it is made or rotated. For example:
#tls_names: [coordinator.example.com]

# A second address for browsers, with a certificate from your own CA. For example:
#public_listen: 0.0.0.0:8443
#public_certificate_file: dashboard.crt
#public_key_file: dashboard.key

# Where it serves previews while no edge does. Each has a host name below the domain.
#preview_listen: 127.0.0.1:7442
#preview_domain: localhost
#preview_certificate_file: previews.crt
#preview_key_file: previews.key

# Signing in to the dashboard by OpenID Connect. For example:
#oidc:
#  issuer: https://login.example.com
#  client_id: refit
#  client_secret_file: oidc.secret
#  dashboard_url: https://refit.example.com:8443
#  roles: {security: viewer, platform: admin}

# If set, bundles that other keys signed are refused when they are published. For example:
#trusted_keys: [signing.pub]

# With PostgreSQL in place of SQLite, several coordinators can run: one leads and the others stand by. For example:
#database: postgresql://refit@db.example.com/refit?sslrootcert=/etc/refit/database-ca.crt&passfile=/etc/refit/pgpass
#leader_timeout: 10s

# How many bundles it sends at once, and how long the audit log keeps an entry.
#kernel_downloads: 32
#audit_retention: 730d

# How often feeds with a URL are fetched.
#feed_sync_interval: 1h

# The hosts on this machine or an inner network that feeds may be fetched from. For example:
#feed_hosts: ["mirror.example.com:8443"]

# The key that encrypts the secrets, and how long a node that is cut off goes on brokering them.
#secrets_key_file: /var/lib/refit-coordinator/secrets.key
#secret_lease: 1h

# The sandbox labels by which coverage history is kept. For example:
#reporting_labels: [team]

# When rollouts that name no window may move sandboxes. For example:
#maintenance_windows: ["Mon-Fri 22:00-04:00 Europe/Berlin"]

# How long a CVE may stay open, and the policy that then contains the sandboxes which are exposed. For example:
#deadlines: {exploited: 24h, escalation: 72h}
#deadline_policy: lockdown
#deadlines_need_fix: false

# How each alarm is answered: alarm, incident, quarantine or quarantine-node. A burst is so many denials in a minute.
#alarm_rules: {decoy-used: quarantine, vmm-killed: quarantine, foreign-token: incident, denial-burst: alarm}
#denial_burst: 100

# Where events are sent. For example:
#webhooks:
#  pager: {url: "https://hooks.example.com/refit", secret_file: pager.key, events: [alarm]}
