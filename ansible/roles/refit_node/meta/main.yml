---
galaxy_info:
  author: Refit maintainers
  description: A KVM host that runs Refit's sandboxes
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies:
  - role: refit_common
