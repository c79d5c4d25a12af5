---
# More keys for agent.yaml, other than name, state and join_token_file.
refit_agent_settings: {}

# A release of Firecracker to install, such as 1.16.1, and the SHA-256 of its archive. The agent then uses it.
refit_firecracker_version: ""
refit_firecracker_sha256: ""
refit_firecracker_url: >-
  https://github.com/firecracker-microvm/firecracker/releases/download/v{{ refit_firecracker_version
  }}/firecracker-v{{ refit_firecracker_version }}-x86_64.tgz

# For patch-hosts.yml: what it updates, how long commands get to finish, and how many seconds a reboot may take.
refit_patch_packages: [linux-image-amd64, qemu-system-x86]
refit_drain: 5m
refit_reboot_timeout: 900

# patch-hosts.yml reboots a host only if it has something new to boot, or with this.
refit_always_reboot: false
