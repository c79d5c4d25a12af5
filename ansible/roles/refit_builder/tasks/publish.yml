---
- name: Configure autopilot
  ansible.builtin.copy:
    content: "# Ansible writes this file.\n{{ base | combine(refit_autopilot_settings) | to_nice_yaml }}"
    dest: /etc/refit/autopilot.yaml
    mode: "0644"
  vars:
    base:
      source: apt
      key: "{{ refit_builder_state }}/signing.key"
  notify: Restart autopilot

- name: Point the build machine at the coordinators
  ansible.builtin.lineinfile:
    path: "{{ refit_builder_login }}"
    regexp: "^url:"
    line: "url: {{ refit_url }}"
    create: true
    owner: refit-autopilot
    mode: "0600"
  diff: false
  notify: Restart autopilot

- name: Ask for the channels
  ansible.builtin.command: "{{ refit_as_builder }} channel list --json"
  register: refit_channels
  check_mode: false
  changed_when: false
  failed_when: refit_channels.rc != 0 and 'token' not in refit_channels.stderr

- name: Let the build machine in
  when: refit_channels.rc != 0
  block:
    - name: Revoke a token that it has lost
      ansible.builtin.command: refit token revoke autopilot
      delegate_to: "{{ refit_control_host }}"
      register: refit_revocation
      changed_when: refit_revocation.rc == 0
      failed_when: false

    - name: Make its token
      ansible.builtin.command: refit token create autopilot --role operator
      delegate_to: "{{ refit_control_host }}"
      register: refit_new_token
      changed_when: true
      no_log: true

    - name: Give it the token
      ansible.builtin.import_tasks: token.yml
      vars:
        refit_builder_token: "{{ refit_new_token.stdout }}"

- name: Ask for the kernels and the images
  ansible.builtin.command: "{{ refit_as_builder }} {{ item }} list --json"
  loop: [kernel, image]
  register: refit_stock
  check_mode: false
  changed_when: false

- name: Build and publish a first kernel, which takes minutes
  ansible.builtin.command: "{{ refit_as_builder }} autopilot --once --retry"
  when: (refit_stock.results[0].stdout | from_json).kernels | length == 0
  changed_when: true

- name: Import a first image
  when: "'default' not in (refit_stock.results[1].stdout | from_json).images | map(attribute='name')"
  block:
    - name: Copy the root filesystem
      ansible.builtin.copy:
        src: "{{ refit_image }}"
        dest: "{{ refit_builder_state }}/first-image"
        mode: "0644"
      when: refit_image | length > 0

    - name: Install BusyBox
      ansible.builtin.apt:
        name: busybox-static
      when: refit_image | length == 0

    - name: Make a root filesystem of BusyBox
      ansible.builtin.script: busybox-root {{ refit_builder_state }}/first-image
      when: refit_image | length == 0

    - name: Import it
      ansible.builtin.command: "{{ refit_as_builder }} image import first-image"
      changed_when: true

- name: Run autopilot, or not
  ansible.builtin.systemd:
    name: refit-autopilot
    state: "{{ 'started' if refit_autopilot | bool else 'stopped' }}"
    enabled: "{{ refit_autopilot | bool }}"
