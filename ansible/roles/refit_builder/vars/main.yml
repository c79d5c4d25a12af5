---
refit_as_builder: runuser -u refit-autopilot -- env -C {{ refit_builder_state }} refit
refit_builder_login: "{{ refit_builder_state }}/.config/refit/config.yaml"
