---
- name: Read from the state of {{ refit_share_from }}
  ansible.builtin.slurp:
    src: "{{ refit_coordinator_state }}/{{ item }}"
  loop: "{{ refit_share_files }}"
  delegate_to: "{{ refit_share_from }}"
  register: refit_shared
  no_log: true

- name: Write that to this coordinator's state
  ansible.builtin.copy:
    content: "{{ item.content | b64decode }}"
    dest: "{{ refit_coordinator_state }}/{{ item.item }}"
    force: "{{ refit_share_replaces }}"
    owner: refit-coordinator
    group: refit-coordinator
    mode: "0600"
  loop: "{{ refit_shared.results }}"
  no_log: true
