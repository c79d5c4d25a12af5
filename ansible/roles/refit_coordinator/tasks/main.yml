---
- name: Check that several coordinators have a database
  ansible.builtin.assert:
    that: groups.coordinators | length == 1 or refit_database | length > 0
    fail_msg: More than one coordinator needs refit_database.
    quiet: true

- name: Install
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: install

- name: Find the trusted keys
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: public-key

- name: Make the state folder
  ansible.builtin.file:
    path: "{{ refit_coordinator_state }}"
    state: directory
    owner: refit-coordinator
    group: refit-coordinator
    mode: "0700"

- name: Store the database's password
  ansible.builtin.copy:
    content: "*:*:*:*:{{ refit_database_password | regex_replace('([\\\\:])', '\\\\\\1') }}\n"
    dest: /etc/refit/pgpass
    owner: refit-coordinator
    mode: "0600"
  when: refit_database_password | length > 0
  no_log: true
  notify: Restart the coordinator

- name: Store the files that the configuration names
  ansible.builtin.copy:
    content: "{{ item.value }}"
    dest: /etc/refit/{{ item.key }}
    group: refit-coordinator
    mode: "0640"
  loop: "{{ refit_coordinator_files | dict2items }}"
  no_log: true
  notify: Restart the coordinator

# A webhook's URL may be a secret.
- name: Configure the coordinator
  ansible.builtin.copy:
    content: "# Ansible writes this file.\n{{ base | combine(database, refit_coordinator_settings) | to_nice_yaml }}"
    dest: /etc/refit/coordinator.yaml
    group: refit-coordinator
    mode: "0640"
  vars:
    base:
      api_listen: "{{ refit_listen }}:{{ refit_api_port }}"
      link_listen: "{{ refit_listen }}:{{ refit_link_port }}"
      tls_names: "{{ refit_url.split(',') | map('urlsplit', 'hostname') | list }}"
      trusted_keys: "{{ refit_trusted_keys }}"
    passfile: "{{ '&' if '?' in refit_database else '?' }}passfile=/etc/refit/pgpass"
    database: "{{ {'database': refit_database + (passfile if refit_database_password else '')} if refit_database else {} }}"
  diff: false
  notify: Restart the coordinator

- name: Make the fleet
  ansible.builtin.command:
    cmd: runuser -u refit-coordinator -- refit-coordinator --init
    creates: "{{ refit_coordinator_state }}/secrets.key"
  when: inventory_hostname == refit_control_host

- name: Give a new standby the at-rest key and the admin token
  ansible.builtin.include_tasks: share.yml
  vars:
    refit_share_from: "{{ refit_control_host }}"
    refit_share_files: [secrets.key, admin.token]
    refit_share_replaces: false
  when: inventory_hostname != refit_control_host

- name: Check the configuration and the host
  ansible.builtin.command: runuser -u refit-coordinator -- refit-coordinator --check
  changed_when: false
  tags: [check]

- name: Start the coordinator
  ansible.builtin.systemd:
    name: refit-coordinator
    state: started
    enabled: true
  register: refit_coordinator_start

- name: Apply what has changed
  ansible.builtin.meta: flush_handlers

- name: Set up root's command line
  ansible.builtin.import_tasks: command-line.yml

- name: Wait for a leader
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: await-leader
