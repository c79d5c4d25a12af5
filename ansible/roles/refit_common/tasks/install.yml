---
# A host that has its packages keeps their version: only upgrade.yml changes that.
- name: See which packages are installed
  ansible.builtin.command:
    argv: "{{ ['dpkg-query', '--show', '--showformat=${db:Status-Status} '] + refit_host_packages }}"
  register: refit_installed
  check_mode: false
  changed_when: false
  failed_when: refit_installed.rc > 1

- name: Install the packages
  ansible.builtin.include_tasks: packages.yml
  when: refit_installed.stdout.split() != ['installed'] * refit_host_packages | length
