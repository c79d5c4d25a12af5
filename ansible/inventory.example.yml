---
# A host may be in several groups. Each variable is explained in its role's defaults/main.yml.
all:
  vars:
    ansible_user: admin
    refit_packages: /home/admin/refit/build/deb

  children:
    # More than one needs refit_database_password, and refit_database, as in
    # postgresql://refit@db.example.com/refit?sslrootcert=/etc/refit/database-ca.crt
    coordinators:
      hosts:
        coordinator-1.example.com:

    nodes:
      hosts:
        host-1.example.com:
        host-2.example.com:
      vars:
        refit_agent_settings:
          spares: 2

    # Any number, or none. They take commands, copies and previews off the coordinator.
    edges:
      hosts:
        edge-1.example.com:

    # One host, which holds the signing key.
    builders:
      hosts:
        build.example.com:
