"""A real agent's link, when connections, keys, clocks and identities go wrong."""
import contextlib
import os
import select
import shutil
import socket
import threading

from tests.e2e.harness import Agent, until
from tests.e2e.played import come_online
from tests.e2e.records import Repository


def warnings(coordinator, name):
    return " ".join(coordinator.get(f"/v1/nodes/{name}")["warnings"])


class Middlebox(contextlib.ExitStack):
    """Relays one port of 127.0.0.2 to 127.0.0.1, and can forget a connection without telling either end."""

    def __init__(self, port):
        super().__init__()
        self.port, self.peers, self.is_open = port, {}, True
        self.listener = self.enter_context(socket.create_server(("127.0.0.2", port)))
        thread = threading.Thread(target=self.relay)
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, self, "is_open", False)
        self.connections = []

    def relay(self):
        while self.is_open:
            peers = self.peers
            for ready in select.select([self.listener, *peers], [], [], 0.05)[0]:
                if ready is self.listener:
                    near, far = ready.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                    self.connections += [near, far]
                    self.peers |= {near: far, far: near}
                elif ready in peers and (data := ready.recv(65536)):
                    peers[ready].sendall(data)
                elif ready in peers:
                    peers.pop(peers.pop(ready)).close()


def test_a_connection_that_died_without_a_word_is_noticed_and_replaced(fleet):
    coordinator = fleet.coordinator
    with Middlebox(coordinator.port), Middlebox(coordinator.link_port) as middlebox:
        agent = fleet.add_agent(coordinator=f"https://127.0.0.2:{coordinator.port}")
        until(lambda: "in touch with" in agent.log())

        middlebox.peers = {}

        until(lambda: "no word from the coordinator" in agent.log())
        until(lambda: agent.log().count("in touch with") == 2)
        assert len(middlebox.connections) == 4


def test_a_node_that_was_away_when_the_links_key_changed_learns_the_new_one(fleet):
    agent = fleet.add_agent()
    agent.kill()
    fleet.refit("incident", "rotate", "--only", "link-key", "--deadline", "0", status=1)

    agent.start()

    until(lambda: "in touch with" in agent.log().partition("the link has a new key")[2])


def test_two_hosts_with_one_identity_are_reported(fleet, folder):
    agent = fleet.add_agent()
    clone = Agent(folder / "clone", fleet.coordinator, **{key: agent.settings[key] for key in ["trusted_keys", "user"]})
    fleet.agents.append(clone)
    shutil.copytree(agent.state, clone.state, copy_function=shutil.copy2)
    for path in [clone.state / "agent", *(clone.state / "agent").rglob("*")]:
        os.chown(path, agent.settings["user"], agent.settings["user"])

    clone.start()

    until(lambda: "two agents use this node's key" in warnings(fleet.coordinator, "node-1"))
    until(lambda: "clone" in agent.log())


def test_a_wrong_clock_is_reported_and_does_not_stretch_a_clearance(play, stocked, kernels):
    node = play()
    come_online(node, stocked, "played")
    sandbox = stocked.call("POST", "/v1/sandboxes", {"name": "a"})
    stocked.refit("kernel", "publish", kernels.new)
    node.send(report={"node": {"cpus": 8, "kernels": [{"digest": kernels.new.digest, "state": "READY"}]},
                      "sandboxes": [{"id": sandbox["id"], "state": "RUNNING", "move": 1, "kernel": kernels.old.digest}]},
              clock_usec=5_000_000, heartbeat={"time_usec": 1_000_000_000_000_000})
    until(lambda: "behind" in warnings(stocked, "played"))

    stocked.refit("rollout", "start", kernels.new.digest)

    clearance = node.receive(lambda message: message.clearance.sandboxes).clearance
    assert (clearance.sandboxes, clearance.until_usec) == ([sandbox["id"]], 25_000_000)


def test_a_hosts_own_kernel_is_judged_by_its_version_and_marked_so(play, stocked, folder):
    node = play().connect()
    node.send(report={"node": {"host_kernel": "6.1.0-45-amd64", "host_kernel_version": "6.1.170"}})
    feed = Repository(folder / "feed")
    feed.add("CVE-2026-1000", "5.10:6.1.171")
    feed.add("CVE-2026-1001", "5.10:6.1.170")
    stocked.refit("feed", "add", "cna", folder / "feed")
    until(lambda: stocked.get("/v1/nodes/played")["host_kernel"])

    report = stocked.get("/v1/nodes/played/triage")

    assert report["approximate"] and [cve["id"] for cve in report["cves"]] == ["CVE-2026-1000"]
    assert "approximate" in stocked.refit("triage", "--node=played").stderr
