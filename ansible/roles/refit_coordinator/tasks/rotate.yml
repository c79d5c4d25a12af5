---
- name: Read the host's clock
  ansible.builtin.command: date +%s
  register: refit_rotation_start
  changed_when: false

- name: Rotate
  ansible.builtin.command:
    argv: "{{ ['refit', 'incident', 'rotate', '--tokens-to', refit_tokens_folder] + refit_rotate_arguments }}"
  when: inventory_hostname == refit_control_host
  register: refit_rotation
  changed_when: true
  failed_when: refit_rotation.rc > 1

- name: Look for new tokens
  ansible.builtin.find:
    paths: "{{ refit_tokens_folder }}"
    patterns: "*.token"
  delegate_to: "{{ refit_control_host }}"
  register: refit_found

# Those of an earlier rotation may have been replaced since.
- name: Keep those of this rotation
  ansible.builtin.set_fact:
    refit_new_tokens: "{{ dict(paths | map('basename') | zip(paths)) }}"
  vars:
    start: "{{ hostvars[refit_control_host].refit_rotation_start.stdout }}"
    paths: "{{ refit_found.files | selectattr('mtime', 'ge', start | int) | map(attribute='path') | list }}"

- name: Hand out the new admin token
  when: "'admin.token' in refit_new_tokens"
  block:
    - name: Read it
      ansible.builtin.slurp:
        src: "{{ refit_new_tokens['admin.token'] }}"
      delegate_to: "{{ refit_control_host }}"
      register: refit_rotated_token
      no_log: true

    - name: Put it in the state folder
      ansible.builtin.copy:
        content: "{{ refit_rotated_token.content | b64decode }}"
        dest: "{{ refit_coordinator_state }}/admin.token"
        owner: refit-coordinator
        group: refit-coordinator
        mode: "0600"
      no_log: true

    - name: Give it to root's command line
      ansible.builtin.import_tasks: command-line.yml

- name: Give the standbys the leader's at-rest key
  when: groups.coordinators | length > 1
  block:
    - name: Find the leader
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: find-leader

    - name: Copy its key
      ansible.builtin.import_tasks: share.yml
      vars:
        refit_share_from: "{{ groups.refit_leader | first }}"
        refit_share_files: [secrets.key]
        refit_share_replaces: true
