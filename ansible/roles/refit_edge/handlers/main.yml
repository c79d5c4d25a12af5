---
- name: Restart the edge
  ansible.builtin.systemd:
    name: refit-edge
    state: restarted
  throttle: 1
  when: refit_edge_start is not changed
