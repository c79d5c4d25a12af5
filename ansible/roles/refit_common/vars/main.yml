---
refit_coordinator_state: /var/lib/refit-coordinator
refit_builder_state: /var/lib/refit-autopilot

refit_url: >-
  {% for host in groups.coordinators %}{{ '' if loop.first else ',' }}https://{{
  hostvars[host].refit_address | default(hostvars[host].ansible_host) | default(host) }}:{{ refit_api_port }}{% endfor %}

refit_trusted_keys: "{{ [(refit_public_key.content | b64decode).splitlines()[1]] + refit_extra_trusted_keys }}"

refit_packages_by_group:
  builders: [refit, refit-guest]
  coordinators: [refit, refit-guest, refit-coordinator]
  edges: [refit-edge]
  nodes: [refit-guest, refit-agent]
refit_host_packages: >-
  {{ group_names | intersect(refit_packages_by_group) | map('extract', refit_packages_by_group) | flatten | unique | sort }}
