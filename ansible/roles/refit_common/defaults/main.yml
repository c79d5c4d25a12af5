---
# Set these for all hosts.

# The folder on this machine with the packages from `make deb`.
refit_packages: "{{ playbook_dir }}/../build/deb"

# A coordinator is reached at its refit_address, or else its ansible_host, or else its name in the inventory.
refit_api_port: 7440
refit_link_port: 7441

# The coordinator that makes the fleet, and where the playbooks run `refit`. Name another while this one is lost.
refit_control_host: "{{ groups.coordinators | first }}"

# Public keys, in their one-line form, that are trusted besides the build machine's.
refit_extra_trusted_keys: []

# What the node is called in the fleet.
refit_node_name: "{{ inventory_hostname }}"

# What an edge's token is called.
refit_edge_name: "edge-{{ inventory_hostname[:58] }}"
