---
# Moves the sandboxes off each node that has a newer kernel or VMM, updates and reboots it, and puts it back in service.
# The first failure ends the run and leaves that node drained. The next run goes on with it.
- name: Patch the nodes
  hosts: nodes
  become: true
  serial: "{{ refit_batch | default([1, '10%']) }}"
  max_fail_percentage: 0
  tasks:
    - name: Patch the host
      ansible.builtin.import_role:
        name: refit_node
        tasks_from: patch
