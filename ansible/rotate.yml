---
# Runs `refit incident rotate`, and gives the new credentials to the coordinators, the build machine and the edges.
- name: Rotate the credentials
  hosts: coordinators
  become: true
  any_errors_fatal: true
  tasks:
    - name: Rotate
      ansible.builtin.import_role:
        name: refit_coordinator
        tasks_from: rotate

- name: Update the build machine
  hosts: builders
  become: true
  tasks:
    - name: Read its new token
      ansible.builtin.slurp:
        src: "{{ hostvars[refit_control_host].refit_new_tokens['autopilot.token'] }}"
      delegate_to: "{{ refit_control_host }}"
      register: refit_rotated_token
      when: "'autopilot.token' in hostvars[refit_control_host].refit_new_tokens"
      no_log: true

    - name: Store it
      ansible.builtin.import_role:
        name: refit_builder
        tasks_from: token
      vars:
        refit_builder_token: "{{ refit_rotated_token.content | b64decode | trim }}"
      when: refit_rotated_token is not skipped

- name: Update the edges
  hosts: edges
  become: true
  tasks:
    - name: Read its new token
      ansible.builtin.slurp:
        src: "{{ hostvars[refit_control_host].refit_new_tokens[refit_edge_name + '.token'] }}"
      delegate_to: "{{ refit_control_host }}"
      register: refit_rotated_token
      when: "refit_edge_name + '.token' in hostvars[refit_control_host].refit_new_tokens"
      no_log: true

    - name: Store it
      ansible.builtin.import_role:
        name: refit_edge
        tasks_from: token
      vars:
        refit_edge_token: "{{ refit_rotated_token.content | b64decode | trim }}"
      when: refit_rotated_token is not skipped

# Only now, so that a rotation which left something undone still locks nobody out.
- name: Report
  hosts: coordinators
  tasks:
    - name: Check that nothing is left undone
      ansible.builtin.assert:
        that: refit_rotation.rc == 0
        success_msg: "{{ refit_rotation.stdout_lines + refit_rotation.stderr_lines }}"
        fail_msg: "{{ refit_rotation.stdout_lines + refit_rotation.stderr_lines }}"
      when: refit_rotation is not skipped
