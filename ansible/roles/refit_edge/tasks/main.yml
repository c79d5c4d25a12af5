---
- name: Install
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: install

- name: Store the files that the configuration names
  ansible.builtin.copy:
    content: "{{ item.value }}"
    dest: /etc/refit/{{ item.key }}
    group: refit-edge
    mode: "0640"
  loop: "{{ refit_edge_files | dict2items }}"
  no_log: true

- name: Configure the edge
  ansible.builtin.copy:
    content: "# Ansible writes this file.\n{{ base | combine(refit_edge_settings) | to_nice_yaml }}"
    dest: /etc/refit/edge.yaml
    mode: "0644"
  vars:
    base:
      coordinator: "{{ refit_url }}"
      host: "{{ refit_address | default(ansible_host) | default(inventory_hostname) }}"
      api_listen: 0.0.0.0:7450
      link_listen: 0.0.0.0:7451
  notify: Restart the edge

- name: See whether it has a token
  ansible.builtin.stat:
    path: /etc/refit/edge.token
    get_checksum: false
  register: refit_edge_token_file

- name: Give it one
  when: not refit_edge_token_file.stat.exists and not ansible_check_mode
  block:
    - name: Make a token
      ansible.builtin.command: refit token create {{ refit_edge_name }} --role edge
      delegate_to: "{{ refit_control_host }}"
      register: refit_new_edge_token
      changed_when: true
      no_log: true

    - name: Store it
      ansible.builtin.import_tasks: token.yml
      vars:
        refit_edge_token: "{{ refit_new_edge_token.stdout }}"

- name: Check the configuration and the token
  ansible.builtin.command: runuser -u refit-edge -- refit-edge --check
  changed_when: false
  tags: [check]

- name: Start the edge
  ansible.builtin.systemd:
    name: refit-edge
    state: started
    enabled: true
  register: refit_edge_start
