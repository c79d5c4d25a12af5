---
- name: Restart the agent
  ansible.builtin.systemd:
    name: refit-agent
    state: restarted
  when: refit_agent_start is not changed
