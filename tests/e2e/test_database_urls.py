"""What may stand between a coordinator and its PostgreSQL: TLS, and no pooler."""
import re
import shutil
import socket
import subprocess

import pytest

from tests.e2e.harness import Coordinator, free_port, until
from tests.places import TOP
from tests.postgresql import running_server


@pytest.fixture(scope="module")
def guarded():
    """It is db.example.com, and admits `refit` only over TLS and with a password."""
    with running_server() as server:
        key, superuser = server.folder / "server.key", server.url("postgres", "postgres")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=db.example.com",
                        "-keyout", key, "-out", server.folder / "server.crt"], check=True)
        shutil.chown(key, server.folder.owner())
        for sql in "ALTER ROLE refit PASSWORD 'hunter2'", "ALTER SYSTEM SET ssl = on":
            server.query(superuser, sql)
        (server.folder / "pg_hba.conf").write_text("host all postgres samehost trust\nhostssl all refit samehost password\n")
        server.control("restart")
        yield server


@pytest.mark.parametrize("page", ["docs/standbys.md", "packaging/config/coordinator.yaml"])
def test_the_manuals_url_works(guarded, folder, page):
    url = re.search(r"database: (postgresql://\S+)", (TOP / page).read_text())[1].replace("/etc/refit", str(folder))
    shutil.copy(guarded.folder / "server.crt", folder / "database-ca.crt")
    (folder / "pgpass").touch(0o600)
    (folder / "pgpass").write_text("db.example.com:*:*:refit:hunter2\n")
    name = guarded.create_database().rpartition("/")[2]

    Coordinator(folder / "coordinator", database=f"{url}&hostaddr=127.0.0.1&port={guarded.port}&dbname={name}")

    assert guarded.query(guarded.url(name, "postgres"), "SELECT count(*) FROM tokens") == "1"


def test_another_hosts_database_must_prove_its_name_unless_the_url_says_otherwise(coordinator, folder, postgresql):
    url = postgresql.create_database().replace("127.0.0.1", "db.example.com") + "?hostaddr=127.0.0.1"
    other = Coordinator(folder / "other", like=coordinator, database=url)

    assert "SSL" in other.command("--init", status=1).stderr

    other.configure(database=url + "&sslmode=disable")
    other.command("--init")


def test_a_pooler_is_refused(coordinator, folder, postgresql):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    url, port = postgresql.create_database(), free_port()
    (folder / "users").write_text('"refit" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgresql.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        f"unix_socket_dir =\npool_mode = transaction\nauth_type = trust\nauth_file = {folder}/users\n")
    pooled = Coordinator(folder / "pooled", like=coordinator, database=url.replace(f":{postgresql.port}/", f":{port}/"))

    with subprocess.Popen(["/usr/sbin/pgbouncer", folder / "pgbouncer.ini"], user=postgresql.folder.owner()) as pooler:
        try:
            until(is_listening)
            for arguments in ["--init"], []:
                assert "connection pooler" in pooled.command(*arguments, status=1).stderr
        finally:
            pooler.kill()
