---
- name: Require a checksum for Firecracker
  ansible.builtin.assert:
    that: refit_firecracker_sha256 is match('[0-9a-f]{64}$')
    fail_msg: Set refit_firecracker_sha256 to the SHA-256 of {{ refit_firecracker_url }}, as its release's page gives it.
    quiet: true

- name: Make a folder for this release of Firecracker
  ansible.builtin.file:
    path: "{{ folder }}"
    state: directory
    mode: "0755"

- name: Download Firecracker
  ansible.builtin.get_url:
    url: "{{ refit_firecracker_url }}"
    checksum: sha256:{{ refit_firecracker_sha256 }}
    dest: "{{ folder }}/release.tgz"
    mode: "0644"

- name: Unpack Firecracker
  ansible.builtin.unarchive:
    src: "{{ folder }}/release.tgz"
    remote_src: true
    dest: "{{ folder }}"
    extra_opts: [--strip-components=1, --no-same-owner]
    creates: "{{ folder }}/jailer-v{{ refit_firecracker_version }}-x86_64"
  when: not ansible_check_mode

# VMs that run keep the release that they have, until `refit rollout start --vmm`.
- name: Put Firecracker and its jailer on the path
  ansible.builtin.file:
    src: "{{ folder }}/{{ item }}-v{{ refit_firecracker_version }}-x86_64"
    dest: /usr/local/bin/{{ item }}
    state: link
    force: true
    follow: false
  loop: [jailer, firecracker]
  notify: Restart the agent
