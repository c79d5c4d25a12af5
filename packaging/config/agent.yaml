# Refit's node agent. `refit-agent --check` checks this file and the host. A relative path starts at this folder.
# What is commented out shows the default, or an example where the text says so.

# The coordinator's URL. With standbys, all of their URLs, with commas between.
coordinator: https://127.0.0.1:7440

# The public keys whose kernels this node boots: files, or their one-line form.
trusted_keys: [signing.pub]

# A plain web server that has bundles under their digests. It is asked before the coordinator. For example:
#kernel_mirror: http://mirror.example.com/kernels

# The output of `refit node token`. It is needed only to join.
#join_token_file: join-token

# The node's name, if not the host's. For example:
#name: host-1

# Disks, kernels, images and the journal. Another folder also needs ReadWritePaths= in the unit.
#state: /var/lib/refit-agent

# Or kvm-or-emulation, or emulation. Emulation is no security boundary.
#accelerator: kvm

# By default it is firecracker where that and its jailer are installed, and otherwise qemu. vmm_program and
# jailer_program name programs that are not on the path. For example:
#vmm: qemu

# false runs VMs with no limits, where the agent can make no cgroups.
#cgroups: true

# What it offers, if not 4 CPUs for each core and three quarters of the memory. For example:
#cpus: 64

# The room for all sandboxes' disks, if not what the filesystem has, and each one's speed in a second.
#disk: 2T
#disk_rate: 200M
#disk_operations: 5000
#memory: 96G

# VMs that are kept booted, for new sandboxes and swaps of exactly this size.
#spares: 0
#spare_cpus: 1
#spare_memory: 256M

# How long a guest gets to boot, and to unmount before it is killed.
#boot_timeout: 1m
#stop_timeout: 30s

# The account of the half with no privilege, and the first of the 4098 uids of the VMs and the gateway.
#user: refit-agent
#first_vmm_uid: 1900000000

# The gateway's DNS servers and the broker's CAs, if not the system's. For example:
#resolvers: [192.0.2.53]
#upstream_ca_file: upstream-ca.pem

# The HTTP proxy through which guests reach the outside, and the names that are reached without it. For example:
#proxy: http://proxy.example.com:3128
#no_proxy: [git.example.com]

# Where it serves metrics. For example:
#metrics_listen: 127.0.0.1:7442
