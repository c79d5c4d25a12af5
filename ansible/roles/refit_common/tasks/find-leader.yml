---
- name: See which coordinator answers
  ansible.builtin.command: refit channel list
  environment:
    REFIT_URL: "{{ refit_url.split(',')[groups.coordinators.index(inventory_hostname)] }}"
  register: refit_probe
  changed_when: false
  failed_when: false

- name: Take that one for the leader
  ansible.builtin.group_by:
    key: "{{ 'refit_leader' if refit_probe.rc == 0 else 'refit_standbys' }}"
  changed_when: false
