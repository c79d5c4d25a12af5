---
- name: Wait until a coordinator answers
  ansible.builtin.command: refit channel list
  register: refit_answer
  changed_when: false
  until: refit_answer.rc == 0
  retries: 30
  delay: 2
