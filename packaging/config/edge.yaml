# A Refit edge. `refit-edge --check` checks this file and the token. A relative path starts at this folder.
# What is commented out shows the default, or an example where the text says so.

# The coordinator, and its standbys with commas between.
coordinator: https://127.0.0.1:7440

# From `refit token create NAME --role edge`. The user refit-edge must be able to read it.
#token_file: edge.token

# The ports for clients and for nodes. Other hosts need an address such as 0.0.0.0.
#api_listen: 127.0.0.1:7450
#link_listen: 127.0.0.1:7451

# The name or the address at which those reach this edge. For example:
#host: edge-1.example.com

# Previews, and E2B's API. Each has a host name below the domain.
#preview_listen: 127.0.0.1:7452
#preview_domain: localhost

# A certificate for all names below that domain. For example:
#preview_certificate_file: previews.crt
#preview_key_file: previews.key
