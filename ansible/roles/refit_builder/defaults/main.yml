---
# More keys for autopilot.yaml, other than key and state. The first kernel is built by these too.
refit_autopilot_settings: {}

# Whether autopilot goes on to build and roll out each new release.
refit_autopilot: false

# A root filesystem on this machine, as `refit image import` takes it, for the image named default. Else it is BusyBox.
refit_image: ""
