"""A real coordinator with a fleet of simulated nodes, and bare libzmq with as many peers."""
import base64
import contextlib
import http.client
import json
import os
import ssl
import subprocess
import time

from tests.bench.year import database_of
from tests.e2e.harness import free_port, process_status
from tests.places import RELEASE_PROGRAMS

NODES_PER_PROCESS = 100
SECRET = "model"
PATIENCE_SECONDS = 1200


def peak_mib(process):
    return int(process_status(process.pid)["VmHWM"].split()[0]) / 1024


def cpu_seconds(process):
    with open(f"/proc/{process.pid}/stat") as file:
        fields = file.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def end(process):
    process.kill()
    process.wait()


def start_peers(stack, count, command, **options):
    """They stand for other machines, so they give way to what is measured."""
    processes = []
    for first in range(0, count, NODES_PER_PROCESS):
        arguments = map(str, command(first, min(NODES_PER_PROCESS, count - first)))
        processes.append(subprocess.Popen(["chrt", "--idle", "0", *arguments], **options))
        stack.callback(end, processes[-1])
    return processes


class Connection:
    """One that is kept open, as a browser's is."""

    def __init__(self, coordinator):
        context = ssl.create_default_context(cafile=coordinator.state / "tls.crt")
        self.http = http.client.HTTPSConnection("127.0.0.1", coordinator.port, context=context, timeout=120)
        self.headers = {"Authorization": f"Bearer {coordinator.token}"}

    def ask(self, path, method="GET", body=None):
        self.http.request(method, path, None if body is None else json.dumps(body), self.headers)
        return self

    def read(self):
        reply = self.http.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return text

    def answer(self):
        return json.loads(self.read())

    def wait_for(self, path, condition, pause=0.02):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(contents := self.ask(path).answer()):
            assert time.monotonic() < deadline, contents
            time.sleep(pause)
        return contents


class SimulatedFleet(contextlib.ExitStack):
    """The coordinator has a kernel on its channel, and an image."""

    def __init__(self, coordinator, nodes, each):
        super().__init__()
        self.coordinator, self.nodes, self.sandboxes, self.each = coordinator, nodes, nodes * each, each

    def stock(self):
        """With what the sandboxes use."""
        coordinator, folder = self.coordinator, self.coordinator.folder
        (folder / "default.yaml").write_text("name: default\nallow: [api.example.com]\n")
        coordinator.refit("policy", "apply", folder / "default.yaml")
        coordinator.refit("secret", "set", SECRET, "--host", "api.example.com", "--env", "MODEL_KEY", input=self.new_value())

    def start(self):
        self.stock()
        return self.populate()

    def populate(self):
        coordinator, folder = self.coordinator, self.coordinator.folder
        link = self.ask_for_link()
        before = coordinator.get("/v1/status")
        wanted = before["sandboxes"]["running"] + self.sandboxes, before["nodes"]["online"] + self.nodes

        coordinator.kill()
        subprocess.run([RELEASE_PROGRAMS / "fleet-populate", database_of(coordinator), str(self.nodes), str(self.each),
                        SECRET], check=True)
        coordinator.start()
        program = [RELEASE_PROGRAMS / "fleet-nodes", coordinator.url, self.node_token]
        self.processes = start_peers(self, self.nodes, lambda first, count: [*program, first, count, json.dumps(link)],
                                     cwd=folder, env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
                                     stderr=self.enter_context((folder / "nodes.log").open("w")))

        def is_up(status):
            assert all(process.poll() is None for process in self.processes), (folder / "nodes.log").read_text()
            return (status["sandboxes"]["running"], status["nodes"]["in_step"]) == wanted

        Connection(coordinator).wait_for("/v1/status", is_up, pause=0.2)
        return self

    def pause_a_tenth(self):
        """Only a sandbox that runs can be paused, so this follows `populate`."""
        coordinator = self.coordinator
        coordinator.kill()
        subprocess.run([RELEASE_PROGRAMS / "fleet-populate", database_of(coordinator), "pause"], check=True)
        coordinator.start()
        Connection(coordinator).wait_for("/v1/sandboxes?state=paused&limit=1&count=true",
                                         lambda page: page["total"] == self.sandboxes // 10, pause=1)

    def ask_for_link(self):
        """Only a node is told, so one joins and is retired."""
        self.node_token = self.coordinator.call("POST", "/v1/join-tokens", {})["token"]
        link = self.coordinator.call("POST", "/v1/join", {"name": "scout", "token_sha256": os.urandom(32).hex(),
                                                          "link_key": base64.b64encode(os.urandom(32)).decode()},
                                     token=self.node_token)
        self.coordinator.call("POST", "/v1/nodes/scout/retire", {})
        return link

    @staticmethod
    def new_value():
        return f"sk-{os.urandom(48).hex()}"

    def time_restart(self):
        """From kill -9 until a heartbeat from every node has shown it in step."""
        start = time.monotonic()
        self.coordinator.restart()
        self.await_nodes()
        return time.monotonic() - start

    def await_nodes(self):
        Connection(self.coordinator).wait_for("/v1/status", lambda status: status["nodes"]["in_step"] == self.nodes)

    def time_rotation(self):
        """From the request until it can be read that every node has the new value."""
        connection = Connection(self.coordinator)
        connection.ask("/v1/status").answer()
        start = time.monotonic()
        connection.ask(f"/v1/secrets/{SECRET}/rotate", "POST", {"value": self.new_value()}).answer()
        secret = connection.wait_for(f"/v1/secrets/{SECRET}",
                                     lambda secret: secret["nodes"]["seconds_to_percent"]["100"] is not None)
        assert secret["nodes"]["confirmed"] == self.nodes, secret
        return time.monotonic() - start


class BareFleet(contextlib.ExitStack):
    def __init__(self, count):
        super().__init__()
        self.count, self.port, self.router = count, free_port(), None

    def start(self):
        self.callback(lambda: self.router and end(self.router))
        start_peers(self, self.count, lambda first, count: [RELEASE_PROGRAMS / "fleet-bare", "peers", self.port, first, count])
        self.time_restart()
        return self

    def time_restart(self):
        start = time.monotonic()
        if self.router:
            end(self.router)
        self.router = subprocess.Popen([RELEASE_PROGRAMS / "fleet-bare", "router", str(self.port), str(self.count)],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.router.stdout.readline() == "accepted\n"
        return time.monotonic() - start

    def time_round_trip(self):
        print(file=self.router.stdin, flush=True)
        return int(self.router.stdout.readline()) / 1e6
