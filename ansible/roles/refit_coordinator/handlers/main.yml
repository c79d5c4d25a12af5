---
- name: Restart the coordinator
  ansible.builtin.systemd:
    name: refit-coordinator
    state: restarted
  throttle: 1
  when: refit_coordinator_start is not changed
