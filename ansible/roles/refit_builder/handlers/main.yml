---
- name: Restart autopilot
  ansible.builtin.systemd:
    name: refit-autopilot
    state: restarted
  when: refit_autopilot | bool
