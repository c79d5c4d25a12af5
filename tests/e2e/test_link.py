"""The coordinator's end of the link, spoken to by a node that the test plays."""
import base64
import hashlib
import importlib
import os
import subprocess
import sys

import pytest
import zmq
import zmq.utils.monitor
import zmq.utils.z85

from tests.e2e.harness import until
from tests.places import TOP


@pytest.fixture(scope="session")
def link(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protobuf")
    subprocess.run(["protoc", f"--python_out={folder}", "proto/link.proto", "proto/task.proto"], cwd=TOP, check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("proto.link_pb2")


class PlayedNode:
    def __init__(self, context, coordinator, link, name):
        self.link, self.sequence = link, 0
        public, secret = zmq.curve_keypair()
        token = coordinator.call("POST", "/v1/join-tokens", {})["token"]
        joined = coordinator.call("POST", "/v1/join", {
            "name": name, "link_key": base64.b64encode(zmq.utils.z85.decode(public)).decode(),
            "token_sha256": hashlib.sha256(os.urandom(32)).hexdigest()}, token=token)

        self.fleet, self.address = joined["fleet"], f"tcp://127.0.0.1:{joined['link_port']}"
        self.socket = context.socket(zmq.DEALER)
        self.socket.curve_serverkey = base64.b64decode(joined["link_key"])
        self.socket.curve_publickey, self.socket.curve_secretkey = public, secret
        self.socket.rcvtimeo = 60_000

    def connect(self):
        self.socket.connect(self.address)
        return self

    def send(self, **fields):
        self.sequence += 1
        message = self.link.ToCoordinator(**{"protocol": 1, "fleet": self.fleet, "instance": 1, "heartbeat": {},
                                             "sequence": self.sequence, **fields})
        self.socket.send(message.SerializeToString())

    def receive(self, wanted):
        def next_one():
            message = self.link.ToNode.FromString(self.socket.recv())
            return message if wanted(message) else None

        return until(next_one)


@pytest.fixture
def play(stocked, link):
    context, nodes = zmq.Context(), []

    def add(name="played"):
        nodes.append(PlayedNode(context, stocked, link, name))
        return nodes[-1]

    yield add
    context.destroy(linger=0)


def come_online(node, coordinator, name):
    node.connect().send(report={"node": {"cpus": 8, "memory_mib": 4096, "accelerator": "KVM"}})
    until(lambda: coordinator.get(f"/v1/nodes/{name}")["state"] == "online")


def test_a_key_that_was_not_enrolled_is_turned_away(play):
    node = play()
    node.socket.curve_publickey, node.socket.curve_secretkey = zmq.curve_keypair()
    monitor = node.socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_SUCCEEDED)
    monitor.rcvtimeo = 60_000

    node.connect()

    assert zmq.utils.monitor.recv_monitor_message(monitor)["event"] == zmq.EVENT_HANDSHAKE_FAILED_AUTH


@pytest.mark.parametrize("fields, words", [
    ({"protocol": 99}, "protocol"),
    ({"fleet": "0123456789abcdef"}, "fleet"),
    ({"epoch": 2**62}, "epoch"),
    ({"report": {"node": {"cpus": 2**60}}}, "out of bounds"),
    ({"report": {"node": {"cpus": 1, "kernels": [{"digest": "../x"}]}}}, "out of bounds"),
])
def test_a_bad_message_is_refused_and_changes_nothing(play, stocked, fields, words):
    node = play().connect()

    node.send(**{"report": {"node": {"cpus": 8}}, **fields})

    assert words in node.receive(lambda message: message.refusal).refusal
    assert stocked.get("/v1/nodes/played")["cpus"] == 0


def test_noise_on_the_link_does_no_harm(play, stocked):
    node = play().connect()

    for size in range(200):
        node.socket.send(hashlib.shake_128(bytes([size])).digest(size))
    node.socket.send_multipart([b"frame"] * 50)

    node.receive(lambda message: "not a link message" in message.refusal)
    come_online(play("sane"), stocked, "sane")


def test_drift_is_repaired_by_a_snapshot(play, stocked):
    node = play()
    come_online(node, stocked, "played")
    stocked.call("POST", "/v1/sandboxes", {"name": "a"})
    node.receive(lambda message: message.desired.sandboxes)

    def repaired(message):
        node.send(heartbeat={"desired_digest": 12345})
        return message.desired.snapshot and message.desired.sandboxes

    node.send()
    assert [spec.name for spec in node.receive(repaired).desired.sandboxes] == ["a"]


def test_a_runner_has_only_its_own_sandboxes(play, stocked):
    come_online(play(), stocked, "played")
    mine, theirs = (stocked.json("token", "create", name, "--role=runner")["token"] for name in ["mine", "theirs"])
    stocked.call("POST", "/v1/sandboxes", {"name": "a"}, token=mine)

    assert stocked.get("/v1/sandboxes", token=theirs) == {"sandboxes": []}
    for method, path, body in [("GET", "", None), ("DELETE", "", None), ("POST", "/stop", None),
                               ("POST", "/exec", {"command": ["true"]})]:
        assert stocked.request(method, "/v1/sandboxes/a" + path, body, token=theirs)[0] == 404
    assert stocked.get("/v1/sandboxes/a", token=mine)["state"] == "starting"
