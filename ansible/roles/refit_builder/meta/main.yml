---
galaxy_info:
  author: Refit maintainers
  description: The machine that builds and signs Refit's guest kernels
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies:
  - role: refit_common
