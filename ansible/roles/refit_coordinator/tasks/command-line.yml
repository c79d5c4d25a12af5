---
- name: Read the admin token
  ansible.builtin.slurp:
    src: "{{ refit_coordinator_state }}/admin.token"
  delegate_to: "{{ refit_control_host }}"
  register: refit_admin_token
  no_log: true

- name: Make the folder for root's settings
  ansible.builtin.file:
    path: /root/.config/refit
    state: directory
    mode: "0700"

- name: Give root's command line the admin token
  ansible.builtin.copy:
    content: |
      url: {{ refit_url }}
      token: {{ refit_admin_token.content | b64decode | trim }}
    dest: /root/.config/refit/config.yaml
    mode: "0600"
  no_log: true
