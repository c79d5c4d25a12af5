---
- name: Wait until the node is online and can run VMs
  ansible.builtin.command: refit node show {{ refit_node_name }} --json
  delegate_to: "{{ refit_control_host }}"
  register: refit_node
  changed_when: false
  until: >-
    refit_node.rc == 0 and (refit_node.stdout | from_json).state == 'online'
    and (refit_node.stdout | from_json).accelerator in ['kvm', 'emulation']
  retries: 60
  delay: 3
