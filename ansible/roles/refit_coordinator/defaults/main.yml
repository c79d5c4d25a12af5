---
# The address that the API and the link listen on.
refit_listen: 0.0.0.0

# A PostgreSQL URL with no password in it. More than one coordinator needs it. The database must exist.
refit_database: ""
refit_database_password: ""

# More keys for coordinator.yaml, other than state and secrets_key_file.
refit_coordinator_settings: {}

# Files that those name, such as a certificate, its key or a client's secret: from a name in /etc/refit to its contents.
refit_coordinator_files: {}

# For rotate.yml: what it passes to `refit incident rotate`, and the folder on refit_control_host for the new API tokens.
refit_rotate_arguments: [--all]
refit_tokens_folder: /root/refit-tokens
