"""Revoking and patching go ahead of reading and importing. These tests compare the order of answers, and no times."""
import contextlib
import io
import os
import select
import socket
import ssl
import subprocess
import tarfile

from tests.e2e.harness import resident_kib, until
from tests.e2e.records import Repository

READERS = 100


def send(coordinator, method, path, token, body=b"", finish=True):
    """Returns the connection, with nothing read from it. Without `finish`, the head is left open."""
    context = ssl.create_default_context(cafile=coordinator.state / "tls.crt")
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # no session ticket then looks like an answer
    connection = context.wrap_socket(socket.create_connection(("127.0.0.1", coordinator.port)), server_hostname="127.0.0.1")
    connection.sendall(f"{method} {path} HTTP/1.1\r\nHost: refit\r\nAuthorization: Bearer {token}\r\n".encode()
                       + (f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body) * finish)
    return connection


def answered(connections):
    return select.select(connections, [], [], 0)[0]


def test_a_viewers_queries_hold_up_no_rotation_and_little_memory(stocked, kernels, folder):
    records = Repository(folder / "records")
    for number in range(1500):
        records.add(f"CVE-2026-{10000 + number}", title="a long title " * 20)
    stocked.refit("feed", "add", "cna", records)
    stocked.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    viewer = stocked.call("POST", "/v1/tokens", {"name": "wall", "role": "viewer"})["token"]
    path = f"/v1/kernels/{kernels.old.digest}/triage?all=true"
    stocked.get(path)
    before = resident_kib(stocked.process.pid)

    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(send(stocked, "GET", path, viewer)) for _ in range(READERS)]
        stocked.refit("secret", "rotate", "model", input="sk-test-two")
        stocked.get(path)

        assert len(answered(readers)) < READERS / 2
        assert resident_kib(stocked.process.pid) - before < 100 * 1024
        assert all(reader.makefile("rb").read().startswith(b"HTTP/1.1 200") for reader in readers)


def tar_of_empty_files(count):
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:gz") as archive:
        for number in range(count):
            archive.addfile(tarfile.TarInfo(f"files/{number}"))
    return contents.getvalue()


def test_a_fix_and_a_backup_pass_imports_and_an_import_ends_with_its_client(coordinator, kernels, folder):
    def uploads():
        return list((coordinator.state / "uploads").iterdir())

    tar = tar_of_empty_files(200_000)
    with contextlib.ExitStack() as stack:
        imports = [stack.enter_context(send(coordinator, "PUT", f"/v1/images/{name}", coordinator.token, tar))
                   for name in "abc"]
        until(lambda: len(uploads()) >= len(imports))

        coordinator.refit("kernel", "publish", kernels.old)
        coordinator.refit("backup", folder / "backup")

        assert not answered(imports)

    until(lambda: not uploads())
    assert coordinator.get("/v1/images")["images"] == []


def test_a_download_ends_with_its_token(stocked):
    noise = io.BytesIO()
    with tarfile.open(fileobj=noise, mode="w") as archive:
        entry = tarfile.TarInfo("noise")
        entry.size = 32 << 20  # more than the sockets hold
        archive.addfile(entry, io.BytesIO(os.urandom(entry.size)))
    stocked.call("PUT", "/v1/images/noise", noise.getvalue())
    token = stocked.call("POST", "/v1/tokens", {"name": "leaked", "role": "admin"})["token"]

    with send(stocked, "GET", "/v1/backup", token) as download:
        assert download.recv(100).startswith(b"HTTP/1.1 200")
        stocked.refit("token", "revoke", "leaked")

        until(lambda: "backup" not in subprocess.getoutput(f"ls -l /proc/{stocked.process.pid}/fd"))
        assert len(download.makefile("rb").read()) < entry.size
