"""Commands and copies beside OpenSSH into the same sandbox, and 10,000 attached commands on simulated nodes."""
import contextlib
import json
import os
import resource
import selectors
import socket
import ssl
import statistics
import subprocess
import time

from tests.bench.guest import GUEST
from tests.bench.results import report
from tests.bench.simulated import SimulatedFleet, cpu_seconds, peak_mib
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import until
from tests.e2e.outside import entering
from tests.places import PROGRAMS, TOP

COMMANDS, COPIES, COPY_MIB = 41, 3, 64
ATTACHED, NODES, SANDBOXES_EACH, STREAMING_SECONDS = 10_000, 100, 10, 20


def timed(*command, **options):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdin=subprocess.DEVNULL, **options)
    return time.perf_counter() - start


def take_turns(count, *commands):
    """The median time of each."""
    return [statistics.median(times) for times in zip(*([command() for command in commands] for _ in range(count)))]


@contextlib.contextmanager
def shared_ssh(fleet):
    """It runs in the VM's network namespace, and so has the tap to itself."""
    folder, inside = fleet.folder, entering(*fleet.agents[0].vms())
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    fleet.shell("a", "mkdir -p /root/.ssh /run/sshd; cat >/root/.ssh/authorized_keys; /usr/sbin/sshd",
                input=(folder / "key.pub").read_text())

    options = ["-F", "none", "-i", folder / "key", "-o", f"ControlPath={folder}/ssh", "-o", "StrictHostKeyChecking=no",
               "-o", f"UserKnownHostsFile={folder}/hosts", "-o", "LogLevel=ERROR", "-o", "ConnectionAttempts=30"]
    with subprocess.Popen([*inside, "ssh", *options, "-MN", f"root@{GUEST}"]) as master:
        try:
            until((folder / "ssh").exists, 60)
            yield options
        finally:
            master.kill()


def measure_one_sandbox():
    with running_fleet() as fleet:
        root = subprocess.check_output([TOP / "scripts/debian-root", "ssh"], text=True).strip()
        fleet.refit("image", "import", root, "--name", "ssh", timeout=900)
        fleet.add_agent()
        fleet.add_edge()
        fleet.create("a", image="ssh", memory_mib=512, disk_mib=512)
        local, back, remote = fleet.folder / "file", fleet.folder / "back", f"root@{GUEST}"
        local.write_bytes(os.urandom(COPY_MIB << 20))

        def refit(*arguments):
            return lambda: timed(PROGRAMS / "refit", "sandbox", *arguments, env=fleet.coordinator.environment())

        with shared_ssh(fleet) as options:
            commands = take_turns(COMMANDS, refit("exec", "a", "true"), lambda: timed("ssh", *options, remote, "true"))
            up = take_turns(COPIES, refit("cp", local, "a:/file"), lambda: timed("scp", *options, local, f"{remote}:/file"))
            down = take_turns(COPIES, refit("cp", "a:/file", back), lambda: timed("scp", *options, f"{remote}:/file", back))
        assert fleet.get("/v1/edges")["edges"][0]["bytes"] > 2 * COPIES * COPY_MIB << 20
        return commands, up, down


class Clients(contextlib.ExitStack):
    def __init__(self, token):
        super().__init__()
        self.token, self.selector, self.lines = token, selectors.DefaultSelector(), {}
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.check_hostname, self.context.verify_mode = False, ssl.CERT_NONE

    def attach(self, edge, sandbox):
        body = json.dumps({"command": ["print"]})
        connection = self.enter_context(self.context.wrap_socket(socket.create_connection(("127.0.0.1", edge.port))))
        connection.sendall(f"POST /v1/sandboxes/{sandbox}/exec HTTP/1.1\r\nHost: edge\r\nAuthorization: Bearer {self.token}\r\n"
                           f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        connection.setblocking(False)
        self.selector.register(connection, selectors.EVENT_READ)

    def read(self, seconds):
        """How many lines each has had in that time."""
        lines, deadline = {}, time.monotonic() + seconds
        while time.monotonic() < deadline:
            for key, _ in self.selector.select(0.1):
                with contextlib.suppress(ssl.SSLWantReadError):
                    lines[key.fd] = lines.get(key.fd, 0) + key.fileobj.recv(65536).count(b'"stdout"')
        return lines


def measure_many():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (running_fleet() as fleet, SimulatedFleet(fleet.coordinator, NODES, SANDBOXES_EACH) as simulated,
          Clients(fleet.coordinator.token) as clients):
        simulated.start()
        edges = [fleet.add_edge(), fleet.add_edge()]
        names = [sandbox["name"] for sandbox in fleet.get("/v1/sandboxes")["sandboxes"]]
        for number in range(ATTACHED):
            clients.attach(edges[number // len(names) % 2], names[number % len(names)])
        clients.read(10)

        daemons = [fleet.coordinator, *edges]
        before = [cpu_seconds(daemon.process) for daemon in daemons]
        lines = clients.read(STREAMING_SECONDS)
        cores = [(cpu_seconds(daemon.process) - start) / STREAMING_SECONDS for daemon, start in zip(daemons, before)]
        streaming = sum(count >= STREAMING_SECONDS / 4 for count in lines.values())
        return streaming, cores[0], max(cores[1:]), max(peak_mib(edge.process) for edge in edges)


def main():
    commands, up, down = measure_one_sandbox()
    attached, coordinator_cpu, edge_cpu, edge_mib = measure_many()
    report("tasks", [
        ["", "Refit", "OpenSSH"],
        ["A command, in ms", *(round(1000 * seconds, 1) for seconds in commands)],
        ["A copy in, in MiB a second", *(round(COPY_MIB / seconds, 1) for seconds in up)],
        ["A copy out", *(round(COPY_MIB / seconds, 1) for seconds in down)],
    ], {
        "exec_ratio": round(commands[0] / commands[1], 2),
        "copy_ratio": round(min(up[1] / up[0], down[1] / down[0]), 2),
        "attached": attached,
        "coordinator_cpu": round(coordinator_cpu, 3),
        "edge_cpu": round(edge_cpu, 2),
        "edge_mib": round(edge_mib),
    })


if __name__ == "__main__":
    main()
