---
- name: Install
  ansible.builtin.import_role:
    name: refit_common
    tasks_from: install

- name: Install what builds and boots a kernel
  ansible.builtin.apt:
    name: [bc, bison, flex, gcc, gpg, libc6-dev, libelf-dev, lz4, make, patch, perl, qemu-system-x86, xz-utils]
    install_recommends: false

- name: Make the state folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: refit-autopilot
    group: refit-autopilot
    mode: "0700"
  loop: ["{{ refit_builder_state }}", "{{ refit_builder_login | dirname }}"]

- name: Make the signing key
  ansible.builtin.command:
    cmd: "{{ refit_as_builder }} kernel keygen signing"
    creates: "{{ refit_builder_state }}/signing.key"
