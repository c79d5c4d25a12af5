"""Runs Refit's programs as their users do."""
import collections
import contextlib
import http.client
import itertools
import json
import os
import pathlib
import re
import signal
import socket
import sqlite3
import ssl
import subprocess
import time

from tests.e2e.openapi import check_reply
from tests.places import PROGRAMS, TOP

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# What the host can do. See "Other hosts" in docs/contributing.md.
FIRECRACKER_DIR = os.environ.get("FIRECRACKER_DIR")
IS_FIRECRACKER = os.environ.get("REFIT_TEST_HOST") == "firecracker"
HOST_SETTINGS = {
    "": {"accelerator": "emulation"},
    "kvm": {"accelerator": "kvm", "vmm": "qemu"},
    "firecracker": {"accelerator": "kvm", "vmm": "firecracker", "vmm_program": f"{FIRECRACKER_DIR}/firecracker",
                    "jailer_program": f"{FIRECRACKER_DIR}/jailer"},
}[os.environ.get("REFIT_TEST_HOST", "")]
PATIENCE_SECONDS = 900 if os.environ.get("REFIT_TEST_LAB") else 120
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
UIDS = itertools.count(1_700_000_000 + WORKER * 10_000_000, 10_000)
GIVEN_PORTS = collections.deque(maxlen=200)


def until(condition, seconds=PATIENCE_SECONDS, pause=0.05):
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting after {seconds} s"
        time.sleep(pause)
    return value


def run(program, *arguments, status=0, env=None, text=True, timeout=300, programs=PROGRAMS, **options):
    command = [programs / program, *(os.fspath(a) if hasattr(a, "__fspath__") else str(a) for a in arguments)]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(command, capture_output=True, text=text, timeout=timeout,
                            env={"REFIT_CONFIG": os.devnull, **os.environ, **(env or {})}, **options)
    assert not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
    assert status is None or result.returncode == status, f"{result.returncode}: {result.stdout} {result.stderr}"
    return result


def refit(*arguments, **options):
    return run("refit", *arguments, **options)


def free_port():
    """The kernel may offer one again that a daemon has been given, and has not bound yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        if port not in GIVEN_PORTS:
            GIVEN_PORTS.append(port)
            return port


def process_status(pid):
    return dict(line.split(":\t", 1) for line in pathlib.Path(f"/proc/{pid}/status").read_text().splitlines() if "\t" in line)


def anonymous_kib(pid):
    return int(process_status(pid)["RssAnon"].split()[0])


def resident_kib(pid):
    return int(process_status(pid)["RssAnon"].split()[0])


def is_alive(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Daemon:
    program = None
    programs = PROGRAMS  # the folder; an upgrade changes it
    variables = {"ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=8"}

    def __init__(self, folder, **settings):
        folder.mkdir()
        self.folder, self.state, self.process = folder, folder / "state", None
        self.config, self.log_path = folder / "config.yaml", folder / "log"
        self.settings = {"state": "state"}
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in self.settings.items()))

    def start(self):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen([self.programs / self.program, "--config", self.config], stdout=log, stderr=log,
                                            stdin=subprocess.DEVNULL,
                                            env=self.variables)

    def command(self, *arguments, **options):
        return run(self.program, "--config", self.config, *arguments, programs=self.programs, **options)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def log(self):
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""


class Coordinator(Daemon):
    program = "refit-coordinator"
    variables = Daemon.variables | dict(re.findall(r"^Environment=(\w+)=(.*)", (
        TOP / "packaging/systemd/refit-coordinator.service").read_text(), re.MULTILINE))

    def __init__(self, folder, like=None, **settings):
        """One that is `like` another gets its token, and makes no fleet."""
        self.port, self.link_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        super().__init__(folder, api_listen=f"127.0.0.1:{self.port}", link_listen=f"127.0.0.1:{self.link_port}",
                         **settings)
        if not like:
            self.command("--init")
        self.token = like.token if like else (self.state / "admin.token").read_text().strip()

    def start(self):
        super().start()
        self.await_lead()

    def stand_by(self):
        before = self.log().count("standing by")
        super().start()
        until(lambda: self.process.poll() or self.log().count("standing by") > before)
        assert self.process.poll() is None, self.log()

    def await_lead(self):
        def answers():
            assert self.process.poll() is None, self.log()
            with contextlib.suppress(OSError):
                return self.request("GET", "/v1/status")

        until(answers)

    def request(self, method, path, body=None, token=None):
        """The status and the body. Every reply of this tree's coordinator is checked against openapi.yaml."""
        token = self.token if token is None else token
        context = ssl.create_default_context(cafile=self.state / "tls.crt")
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=60)) as h:
            h.request(method, path, body if body is None or isinstance(body, bytes) else json.dumps(body),
                      {"Authorization": f"Bearer {token}"} if token else {})
            reply = h.getresponse()
            contents = reply.read()
        if reply.getheader("Content-Type", "").startswith("application/json") and contents:
            contents = json.loads(contents)
            if self.programs == PROGRAMS:
                check_reply(method, path, reply.status, contents)
        return reply.status, contents

    def call(self, method, path, body=None, **options):
        status, contents = self.request(method, path, body, **options)
        assert status < 300, contents
        return contents

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def replace_kernel(self, published, digest, bundle):
        """Goes behind its back."""
        self.kill()
        (self.state / "kernels" / digest).write_bytes(bundle.read_bytes())
        with contextlib.closing(sqlite3.connect(self.state / "refit.db")) as database, database:
            database.execute("UPDATE kernels SET digest = ? WHERE digest = ?", (digest, published))
        self.start()

    def environment(self, token=None):
        return {"REFIT_URL": self.url, "REFIT_TOKEN": token or self.token}

    def refit(self, *arguments, token=None, **options):
        return refit(*arguments, env=self.environment(token), **{"programs": self.programs, **options})

    def start_refit(self, *arguments, token=None, **options):
        return subprocess.Popen([PROGRAMS / "refit", *arguments], env=self.environment(token),
                                **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options})

    def json(self, *arguments, **options):
        return json.loads(self.refit(*arguments, "--json", **options).stdout)


class Edge(Daemon):
    program = "refit-edge"

    def __init__(self, folder, coordinator, /, **settings):
        self.port, self.link_port, self.preview_port = free_port(), free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        super().__init__(folder)
        self.settings = {}
        self.configure(**{"coordinator": coordinator.url, "api_listen": f"127.0.0.1:{self.port}",
                          "link_listen": f"127.0.0.1:{self.link_port}", "preview_listen": f"127.0.0.1:{self.preview_port}",
                          **settings})
        token = coordinator.call("POST", "/v1/tokens", {"name": folder.name, "role": "edge"})["token"]
        (folder / "edge.token").write_text(token)


class Agent(Daemon):
    program = "refit-agent"

    # The broker must ignore this proxy, at which nothing listens.
    variables = Daemon.variables | {"https_proxy": "http://127.0.0.1:9", "no_proxy": "127.0.0.1"}

    def __init__(self, folder, coordinator, /, **settings):
        self.name, uid = folder.name, next(UIDS)
        super().__init__(folder, **{"name": self.name, "coordinator": coordinator.url, "memory": "1G", "cpus": 16,
                                    "user": uid, "first_vmm_uid": uid + 1, "boot_timeout": f"{PATIENCE_SECONDS // 2}s",
                                    **({"accelerator": HOST_SETTINGS["accelerator"]} if "vmm" in settings else HOST_SETTINGS),
                                    **settings})
        (folder / "join-token").write_text(coordinator.call("POST", "/v1/join-tokens", {})["token"])

    def vms(self):
        """The ids of its VMs' processes."""
        pids = []
        for record in self.state.glob("vms/*/process"):
            with contextlib.suppress(OSError):
                pids += map(int, record.read_text().split()[:1])  # it is empty for a moment
        return sorted(filter(is_alive, pids))

    def child(self, program):
        for pid in pathlib.Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if pathlib.Path(f"/proc/{pid}/comm").read_text().strip() == program and is_alive(pid):
                    return int(pid)

    def unprivileged_half(self):
        return self.child("refit-agent")

    def gateway(self):
        return self.child("refit-gateway")

    def broker(self):
        return self.child("refit-broker")

    def power_off(self):
        self.kill()
        for pid in self.vms():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until(lambda: not self.vms())
        until(self.remove_cgroups)

    def cgroups(self):
        groups = set()
        with contextlib.suppress(OSError):
            for record in self.state.glob("vms/*/cgroups"):
                groups |= set(map(pathlib.Path, record.read_text().split()))
        return groups

    def remove_cgroups(self):
        for group in self.cgroups():
            with contextlib.suppress(OSError):
                group.rmdir()
        return not any(group.exists() for group in self.cgroups())
