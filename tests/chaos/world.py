"""A fleet that can be hurt. Each node is a network namespace, with one link to the coordinator and one to the outside."""
import base64
import collections
import contextlib
import hashlib
import http.client
import json
import pathlib
import ssl
import subprocess
import tempfile
import threading

from tests.chaos import guest
from tests.chaos.machine import Machine, build_clock
from tests.e2e.brokered import HOST, Provider
from tests.e2e.fleet import Fleet
from tests.e2e.harness import PATIENCE_SECONDS, Agent, Coordinator, Edge, until
from tests.e2e.kernels import load_kernels
from tests.e2e.outside import PROVIDER, SERVER, Namespace, Outside, ip
from tests.e2e.records import Repository

CVE = "CVE-2026-1000"
SECRET = "model"

# This end of the first node's link.
EDGE_ADDRESS = "198.51.100.5"

# What a guest may reach out there. Whatever else a node sends is counted.
WATCH = f"""
table inet watch {{
    counter denied {{}}
    chain arrivals {{
        type filter hook prerouting priority raw
        ip saddr != 203.0.113.0/24 accept
        ip daddr {SERVER} meta l4proto {{ tcp, udp }} th dport 53 accept
        ip daddr {SERVER} tcp dport 80 accept
        ip daddr {PROVIDER} tcp dport 443 accept
        icmp type destination-unreachable accept
        meta nfproto ipv4 counter name denied
    }}
}}
"""


class Unanswered(Exception):
    """The request failed or was refused. What it asked for may have been done, or not."""


class World(contextlib.ExitStack):
    def __init__(self, node_count, sandbox_count):
        super().__init__()
        self.counts, self.kernels = collections.Counter(), load_kernels()
        self.names = [f"box-{number}" for number in range(1, sandbox_count + 1)]
        self.rollout_lock, self.carriers_lock = threading.Lock(), threading.Lock()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        self.node_count = node_count

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.build()
            on_failure.pop_all()
        return self

    def build(self):
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory(prefix="refit-chaos-", dir="/var/tmp")))
        self.folder.chmod(0o755)
        self.clock_library = build_clock(self.folder)
        self.outside = self.enter_context(Outside(self.folder / "outside"))
        self.outside.run("nft", WATCH)
        self.provider = Provider(self.outside)

        self.coordinator = Coordinator(self.folder / "coordinator", secret_lease="15s")
        self.coordinator.configure(api_listen=f"0.0.0.0:{self.coordinator.port}",
                                   link_listen=f"0.0.0.0:{self.coordinator.link_port}")
        self.centre = self.enter_context(Machine(self.coordinator, self.clock_library))
        self.coordinator.await_lead()
        self.fleet = Fleet(self.folder, self.coordinator, self.kernels)
        self.nodes = [self.add_node(number) for number in range(1, self.node_count + 1)]
        self.edge = self.add_edge()
        self.machines = [self.centre, self.edge, *self.nodes]
        self.stock()

    def add_edge(self):
        edge = Edge(self.folder / "edge", self.coordinator, host=EDGE_ADDRESS)
        edge.configure(api_listen=f"0.0.0.0:{edge.port}", link_listen=f"0.0.0.0:{edge.link_port}")
        return self.enter_context(Machine(edge, self.clock_library))

    def add_node(self, number):
        namespace = self.enter_context(Namespace(self.folder))
        near, far = f"198.51.100.{4 * number + 1}", f"203.0.113.{4 * number + 1}"
        ip(f"link add node-{number} type veth peer name uplink netns {namespace.pid}\n"
           f"address add {near}/30 dev node-{number}\nlink set node-{number} up")
        self.callback(ip, f"link delete node-{number}")
        ip(f"link add node-{number} type veth peer name egress netns {namespace.pid}\n"
           f"address add {far}/30 dev node-{number}\nlink set node-{number} up", *self.outside.prefix)
        ip(f"address add 198.51.100.{4 * number + 2}/30 dev uplink\naddress add 203.0.113.{4 * number + 2}/30 dev egress\n"
           f"link set lo up\nlink set uplink up\nlink set egress up\nroute add 192.0.2.0/24 via {far}\n"
           f"route add 198.51.100.0/24 via {near}", *namespace.prefix)

        agent = Agent(self.folder / f"node-{number}", self.coordinator, disk="1G", trusted_keys=[self.kernels.public_key],
                      coordinator=f"https://{near}:{self.coordinator.port}", resolvers=[SERVER], stop_timeout="10s",
                      upstream_ca_file=str(self.outside.folder / "site.crt"))
        self.fleet.agents.append(agent)
        return self.enter_context(Machine(agent, self.clock_library, namespace))

    def stock(self):
        self.image = guest.build_image(self.folder / "image.tar")
        self.fleet.refit("image", "import", self.image)
        self.feed = Repository(self.folder / "feed")
        self.feed.add(CVE, f"5.10:{self.kernels.new.version}")
        self.fleet.refit("feed", "add", "cna", self.feed)

        # The builds that rollouts go back and forth between, by whether they have the fix.
        self.builds = {False: self.kernels.old, True: self.kernels.new}
        self.has_fix = {hashlib.sha256(build.files()["bzImage"]).digest(): fixed for fixed, build in self.builds.items()}
        for build in self.builds.values():
            self.ask("POST", "/v1/kernels", build.path.read_bytes())

        self.first_key = self.provider.mint()
        self.ask("PUT", f"/v1/secrets/{SECRET}", {"value": self.first_key, "variable": "KEY", "hosts": [HOST]})
        self.ask("PUT", "/v1/policies/default", guest.policy(0))
        until(lambda: [node["state"] for node in self.list("nodes")] == ["online"] * self.node_count)
        self.fleet.create(*self.names, secrets=[SECRET], budget={"requests": 100_000}, command=["sh", "-c", guest.PROBE])

    def ask(self, method, path, body=None, seconds=PATIENCE_SECONDS):
        """The certificate is not checked, because it is rotated, and under a wrong clock too."""
        connection = http.client.HTTPSConnection("127.0.0.1", self.coordinator.port, context=self.tls, timeout=seconds)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                               {"Authorization": f"Bearer {self.coordinator.token}"})
            reply = connection.getresponse()
            contents = reply.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unanswered(f"{method} {path}: {error!r}") from None
        finally:
            connection.close()

        if reply.status >= 300:
            raise Unanswered(f"{method} {path}: {reply.status} {contents.decode()}")
        return json.loads(contents) if reply.getheader("Content-Type", "").startswith("application/json") else contents

    def insist(self, *request):
        return self.insist_on(lambda: self.ask(*request))

    def insist_on(self, ask):
        """Asks until it is answered."""
        refusals = []

        def answer():
            try:
                return [ask()]
            except Unanswered as error:
                refusals.append(error)

        try:
            return until(answer)[0]
        except AssertionError:
            raise AssertionError(f"never answered: {refusals[-1]}") from None

    def list(self, what):
        return self.ask("GET", f"/v1/{what}?limit=10000")[what]

    def shell(self, name, script):
        """Its output, if it ran to its end and succeeded."""
        lines = self.ask("POST", f"/v1/sandboxes/{name}/exec", {"command": ["sh", "-ec", script], "timeout_seconds": 30})
        events = [json.loads(line) for line in lines.split(b"\n")[:-1]]

        def stream(key):
            return b"".join(base64.b64decode(event.get(key, "")) for event in events).decode(errors="replace")

        if not events or events[-1].get("exit_status") != 0:
            raise Unanswered(f"{name}: {events[-1:]} {stream('stderr')}")
        return stream("stdout")

    def start_refit(self, *arguments):
        return self.coordinator.start_refit(*arguments, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
