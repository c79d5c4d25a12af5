---
galaxy_info:
  author: Refit maintainers
  description: A Refit coordinator, leading or standing by
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies:
  - role: refit_common
