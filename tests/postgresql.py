"""A real PostgreSQL server on loopback."""
import contextlib
import itertools
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile


class Server:
    def __init__(self, folder):
        self.programs = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name))
        self.folder, self.numbers = folder, itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def run(self, program, *arguments):
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
        result = subprocess.run([self.programs / program, *arguments], capture_output=True, text=True, cwd="/",
                                env={"LC_ALL": "C.UTF-8"}, **user)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def control(self, *arguments):
        self.run("pg_ctl", "--pgdata", self.folder, "--log", self.folder / "log", "--options",
                 f"-h 127.0.0.1 -p {self.port} -k ''", *arguments)

    def url(self, name, user="refit"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{name}"

    def query(self, url, sql):
        return self.run("psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, url)

    def create_database(self):
        """Its owner is no superuser."""
        name = f"fleet{next(self.numbers)}"
        self.query(self.url("postgres", "postgres"), f"CREATE DATABASE {name} OWNER refit")
        return self.url(name)


@contextlib.contextmanager
def running_server():
    with tempfile.TemporaryDirectory(prefix="refit-postgresql-", dir="/var/tmp") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        server = Server(pathlib.Path(name))
        server.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", name)
        server.control("start")
        try:
            server.query(server.url("postgres", "postgres"), "CREATE ROLE refit LOGIN")
            yield server
        finally:
            server.control("stop", "--mode=immediate")
