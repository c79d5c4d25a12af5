---
# Installs the packages in refit_packages: on the coordinators one at a time, then on the nodes a few at a time.
# Each package restarts its own daemon, which stops no sandbox. The first failure ends the run.
- name: Tell the leader from the standbys
  hosts: coordinators
  become: true
  any_errors_fatal: true
  tasks:
    - name: Find the leader
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: find-leader

# The leader goes last: a new one migrates the database, and an older standby could then not take over.
- name: Upgrade the coordinators
  hosts: "{{ groups.refit_standbys | default([]) + groups.refit_leader | default([]) }}"
  become: true
  serial: 1
  max_fail_percentage: 0
  tasks:
    - name: Install the packages
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: packages

    # A leader's answer says nothing of a standby.
    - name: Check that the coordinator runs
      ansible.builtin.systemd:
        name: refit-coordinator
      register: refit_unit
      failed_when: refit_unit.status.ActiveState != 'active'

    - name: Wait for a leader
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: await-leader

- name: Upgrade the nodes
  hosts: nodes
  become: true
  serial: "{{ refit_batch | default([1, '25%']) }}"
  max_fail_percentage: 0
  tasks:
    - name: Install the packages
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: packages

    - name: Outwait the 10 seconds for which the old agent still counts as online
      ansible.builtin.pause:
        seconds: 11

    - name: Wait for the node
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: await-node

- name: Upgrade the edges
  hosts: edges:!coordinators:!nodes
  become: true
  serial: 1
  max_fail_percentage: 0
  tasks:
    - name: Install the packages
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: packages

- name: Upgrade the build machine
  hosts: builders:!coordinators:!nodes
  become: true
  tasks:
    - name: Install the packages
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: packages
