---
# An edge reads the file again when its token is refused, so this needs no restart.
- name: Store the edge's token
  ansible.builtin.copy:
    content: "{{ refit_edge_token }}\n"
    dest: /etc/refit/edge.token
    group: refit-edge
    mode: "0640"
  no_log: true
