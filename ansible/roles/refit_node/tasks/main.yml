---
- name: Install
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: install

- name: Install Firecracker
  ansible.builtin.import_tasks: firecracker.yml
  vars:
    folder: /opt/firecracker/{{ refit_firecracker_sha256 }}
  when: refit_firecracker_version | length > 0

- name: Find the trusted keys
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: public-key

- name: Configure the agent
  ansible.builtin.copy:
    content: "# Ansible writes this file.\n{{ base | combine(refit_agent_settings) | to_nice_yaml }}"
    dest: /etc/refit/agent.yaml
    mode: "0644"
  vars:
    base:
      name: "{{ refit_node_name }}"
      coordinator: "{{ refit_url }}"
      trusted_keys: "{{ refit_trusted_keys }}"
  notify: Restart the agent

# An agent writes this file before it tries to join, and names the fleet there once it has.
- name: See whether the node has joined
  ansible.builtin.command:
    argv: [grep, --quiet, --no-messages, '"fleet": "[0-9a-f]', /var/lib/refit-agent/agent/identity.json]
  register: refit_joined
  check_mode: false
  changed_when: false
  failed_when: false

- name: Enrol the node
  when: refit_joined.rc != 0
  block:
    - name: Make a join token
      ansible.builtin.command: refit node token --lifetime 15m
      delegate_to: "{{ refit_control_host }}"
      register: refit_join_token
      changed_when: true
      no_log: true

    - name: Give the node its join token
      ansible.builtin.copy:
        content: "{{ refit_join_token.stdout }}\n"
        dest: /etc/refit/join-token
        mode: "0600"
      no_log: true
      notify: Restart the agent

- name: Check the configuration and the host
  ansible.builtin.command: refit-agent --check
  changed_when: false
  tags: [check]

- name: Start the agent
  ansible.builtin.systemd:
    name: refit-agent
    state: started
    enabled: true
  register: refit_agent_start

- name: Apply what has changed
  ansible.builtin.meta: flush_handlers

- name: Wait for the node
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: await-node
