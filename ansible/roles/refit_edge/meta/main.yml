---
galaxy_info:
  author: Refit maintainers
  description: A Refit edge, which carries commands, copies and previews
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies:
  - role: refit_common
