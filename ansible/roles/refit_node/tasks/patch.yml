---
- name: Look for a newer kernel or VMM
  ansible.builtin.apt:
    update_cache: true
  changed_when: false

- name: See whether there is one  # noqa: package-latest
  ansible.builtin.apt: &update
    name: "{{ refit_patch_packages }}"
    state: latest
    only_upgrade: true
    install_recommends: false
  check_mode: true
  changed_when: false
  register: refit_pending

# This outlasts a run that fails halfway, so that the next one finishes the job. It holds what to put back.
- name: See whether an earlier run left off here
  ansible.builtin.stat:
    path: /var/lib/refit-agent/patching
  register: refit_unfinished

- name: See whether the host asks for a reboot
  ansible.builtin.stat:
    path: /run/reboot-required
  register: refit_reboot_required

- name: Patch the host
  when: >-
    refit_always_reboot | bool or refit_unfinished.stat.exists or refit_reboot_required.stat.exists
    or 'Inst ' in refit_pending.stdout | default('')
  block:
    - name: Ask how the node serves
      ansible.builtin.command: refit node show {{ refit_node_name }} --json
      delegate_to: "{{ refit_control_host }}"
      register: refit_before
      changed_when: false

    - name: Note that on the host
      ansible.builtin.copy:
        content: "{{ (refit_before.stdout | from_json).service }}"
        dest: /var/lib/refit-agent/patching
        force: false
        mode: "0644"

    # Every host of the batch does this before any drains, so that none sends its sandboxes to another of them.
    - name: Cordon the node
      ansible.builtin.command: refit node cordon {{ refit_node_name }}
      delegate_to: "{{ refit_control_host }}"
      changed_when: true

    - name: Drain the node
      ansible.builtin.command: refit node drain {{ refit_node_name }} --drain {{ refit_drain }}
      delegate_to: "{{ refit_control_host }}"
      register: refit_drained
      changed_when: true

    - name: Say which sandboxes could not move
      ansible.builtin.debug:
        msg: "{{ refit_drained.stdout_lines }}"
      when: refit_drained.stdout_lines | default([]) | length > 1

    - name: Update the kernel and the VMM  # noqa: package-latest
      ansible.builtin.apt: *update

    - name: Reboot
      ansible.builtin.reboot:
        reboot_timeout: "{{ refit_reboot_timeout }}"

    - name: Wait for the node
      ansible.builtin.import_role:
        name: refit_common
        tasks_from: await-node

    - name: Read the note
      ansible.builtin.slurp:
        src: /var/lib/refit-agent/patching
      register: refit_note

    - name: Put the node back as it was
      ansible.builtin.command: refit node {{ item }} {{ refit_node_name }}
      loop: "{{ {'in-service': ['uncordon'], 'cordoned': ['uncordon', 'cordon']}.get(refit_note.content | b64decode, []) }}"
      delegate_to: "{{ refit_control_host }}"
      changed_when: true

    - name: Remove the note
      ansible.builtin.file:
        path: /var/lib/refit-agent/patching
        state: absent
