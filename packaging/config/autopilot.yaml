# `refit autopilot`, on the build machine. A relative path starts at this folder. Its unit reads the coordinator's `url`
# and an operator's `token` from /var/lib/refit-autopilot/.config/refit/config.yaml.

# The secret key from `refit kernel keygen`.
key: /var/lib/refit-autopilot/signing.key

# The kernel branch. With none named, it is the one that the channel is on, or else the newest long-term one.
#branch: "6.12"

# Whether to move the channel to each newer long-term branch.
#follow_long_term: false

# Or apt, for Debian's linux-source package.
#source: kernel.org

# The channel that it keeps patched, and how often it looks.
#channel: stable
#interval: 10m

# What it does with a kernel, by the priority of the CVEs that it closes: emergency, normal or publish.
#rules: {exploited: emergency, escalation: normal, routine: normal, none: normal}

# Options of `refit rollout start`, and a quilt series of your own patches. For example:
#rollout: {soak: 10m, window: "Mon-Fri 22:00-04:00 Europe/Berlin"}
#series: patches/series
