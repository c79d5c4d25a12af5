---
# Installs Refit, publishes a first kernel and image, enrols the nodes, and runs a sandbox. It can be run again.
- name: Set up the build machine
  hosts: builders
  become: true
  any_errors_fatal: true
  roles: [refit_builder]

- name: Set up the coordinators
  hosts: coordinators
  become: true
  any_errors_fatal: true
  roles: [refit_coordinator]

- name: Stock the fleet
  hosts: builders
  become: true
  any_errors_fatal: true
  tasks:
    - name: Publish a first kernel and image
      ansible.builtin.import_role:
        name: refit_builder
        tasks_from: publish

# A node needs a kernel to find out whether its KVM works.
- name: Set up the nodes
  hosts: nodes
  become: true
  roles: [refit_node]

- name: Set up the edges
  hosts: edges
  become: true
  roles: [refit_edge]

- name: Try the fleet
  hosts: builders
  become: true
  tags: [trial]
  vars:
    refit_trial: runuser -u refit-autopilot -- refit sandbox
  tasks:
    # It leaves nothing behind, so it counts as no change.
    - name: Run a sandbox
      when: not ansible_check_mode
      block:
        - name: Make the sandbox
          ansible.builtin.command: "{{ refit_trial }} create ansible-trial --memory 128M --disk 64M"
          changed_when: false

        - name: Run a command in it
          ansible.builtin.command: "{{ refit_trial }} exec ansible-trial -- uname -r"
          register: refit_uname
          changed_when: false

        - name: Say what ran
          ansible.builtin.debug:
            msg: A sandbox ran Linux {{ refit_uname.stdout }}.
      always:
        - name: Remove the sandbox
          ansible.builtin.command: "{{ refit_trial }} rm ansible-trial"
          changed_when: false
