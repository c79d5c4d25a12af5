---
# More keys for edge.yaml, such as preview_domain.
refit_edge_settings: {}

# Files that those name, such as a certificate or its key: from a name in /etc/refit to its contents.
refit_edge_files: {}
