---
- name: Store the build machine's token
  ansible.builtin.lineinfile:
    path: "{{ refit_builder_login }}"
    regexp: "^token:"
    line: "token: {{ refit_builder_token }}"
  no_log: true
  notify: Restart autopilot
