---
- name: Read the build machine's public key
  ansible.builtin.slurp:
    src: "{{ refit_builder_state }}/signing.pub"
  delegate_to: "{{ groups.builders | first }}"
  register: refit_public_key
