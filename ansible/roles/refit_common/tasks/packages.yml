---
- name: Find the packages on this machine
  ansible.builtin.set_fact:
    refit_files: "{{ query('fileglob', *(refit_host_packages | map('regex_replace', '^(.+)$', pattern))) }}"
  vars:
    pattern: '{{ refit_packages }}/\1_*.deb'

- name: Check that there is one of each
  ansible.builtin.assert:
    that: refit_files | map('basename') | map('split', '_') | map('first') | list == refit_host_packages
    fail_msg: "{{ refit_packages }} must hold one version of each of {{ refit_host_packages | join(', ') }}. Run `make deb`."
    quiet: true

- name: Copy the packages
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/refit/
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ refit_files }}"

- name: Refresh apt's lists
  ansible.builtin.apt:
    update_cache: true
    cache_valid_time: 3600
  changed_when: false

# The apt module takes one file at a time, and these depend on each other's exact version.
- name: Give the packages to apt
  ansible.builtin.command:
    argv: "{{ apt + refit_files | map('basename') | map('regex_replace', '^', '/var/cache/refit/') | list }}"
  vars:
    apt: [apt-get, install, --yes, --no-install-recommends, -oDpkg::Options::=--force-confold, -oDPkg::Lock::Timeout=300]
  environment:
    DEBIAN_FRONTEND: noninteractive
    LC_ALL: C
  register: refit_apt
  changed_when: "'Setting up' in refit_apt.stdout"
