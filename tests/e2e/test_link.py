"""The coordinator's end of the link, spoken to by a node that the test plays."""
import base64
import contextlib
import ctypes.util
import hashlib
import sqlite3

import pytest
import zmq
import zmq.utils.monitor

from tests.e2e.harness import until
from tests.e2e.played import come_online
from tests.limits import limit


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
    ({"report": {"strays": [{"id": "0123456789abcdef", "name": "../x"}]}}, "out of bounds"),
])
def test_a_bad_message_is_refused_and_changes_nothing(play, stocked, fields, words):
    node = play().connect()

    node.send(**{"report": {"node": {"cpus": 8}}, **fields})

    assert words in node.receive(lambda message: message.refusal).refusal
    assert stocked.get("/v1/nodes/played")["cpus"] == 0


def test_fields_from_a_newer_agent_are_ignored(play, stocked, link):
    node, unknown = play().connect(), b"\xc2\x3e\x05later"  # field 1000
    report = link.NodeReport.FromString(link.NodeReport(cpus=8, accelerator="KVM").SerializeToString() + unknown)
    message = link.ToCoordinator(protocol=1, fleet=node.fleet, instance=1, sequence=1, heartbeat={}, report={"node": report})
    assert message.SerializeToString().count(unknown) == 1

    node.socket.send(message.SerializeToString() + unknown)

    assert not node.receive(lambda message: message.refusal or message.HasField("desired")).refusal
    assert stocked.get("/v1/nodes/played")["cpus"] == 8


def test_a_node_cannot_have_sandboxes_adopted_without_end(play, stocked, kernels):
    node = play().connect()

    for batch in range(2):
        ids = [f"{batch}{number:015x}" for number in range(600)]
        node.send(report={"strays": [{"id": id, "name": id, "goal": "REMOVED", "image": "0" * 64, "kernel": kernels.old.digest,
                                      "move": 1, "cpus": 1, "memory_mib": 128, "disk_mib": 32} for id in ids]})
        node.send(report={"sandboxes": [{"id": id, "state": "REMOVED"} for id in ids]})
    node.send(protocol=99)
    node.receive(lambda message: message.refusal)

    assert sum(entry["action"] == "adopt" for entry in stocked.get("/v1/audit?limit=5000")["entries"]) == 1000


def test_noise_on_the_link_does_no_harm(play, stocked):
    node = play().connect()

    for size in range(200):
        node.socket.send(hashlib.shake_128(bytes([size])).digest(size))
    node.receive(lambda message: "not a link message" in message.refusal)
    node.socket.send_multipart([b"frame"] * 50)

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


def test_drift_is_repaired_on_a_node_that_keeps_changing(play, stocked, link):
    node, sodium = play(), ctypes.CDLL(ctypes.util.find_library("sodium"))
    come_online(node, stocked, "played")
    node.receive(lambda message: message.send_report)

    for cpus in [9, 10]:
        report, digest = link.NodeReport(cpus=cpus), ctypes.c_uint64()
        sodium.crypto_shorthash(ctypes.byref(digest), report.SerializeToString(), report.ByteSize(), bytes(16))
        node.send(report={"node": report}, heartbeat={"node_report_digest": digest.value, "report_digest": 12345})

    assert node.receive(lambda message: message.send_report)


def test_a_runner_has_only_its_own_sandboxes(play, stocked):
    come_online(play(), stocked, "played")
    mine, theirs = (stocked.json("token", "create", name, "--role=runner")["token"] for name in ["mine", "theirs"])
    stocked.call("POST", "/v1/sandboxes", {"name": "a"}, token=mine)

    assert stocked.get("/v1/sandboxes", token=theirs)["sandboxes"] == []
    for method, path, body in [("GET", "", None), ("DELETE", "", None), ("POST", "/stop", None),
                               ("POST", "/exec", {"command": ["true"]})]:
        assert stocked.request(method, "/v1/sandboxes/a" + path, body, token=theirs)[0] == 404
    assert stocked.get("/v1/sandboxes/a", token=mine)["state"] == "starting"


def test_a_long_list_of_sandboxes_is_filtered_and_paged_in_order(play, stocked):
    come_online(play(), stocked, "played")
    for name in "hbgcfdea":
        stocked.call("POST", "/v1/sandboxes", {"name": name, "labels": {"vowel": str(name in "ae")}})
    stocked.call("DELETE", "/v1/sandboxes/c")

    def walk(query, cursor=""):
        page = stocked.get(f"/v1/sandboxes?limit=2&cursor={cursor}&{query}")
        return ["".join(sandbox["name"] for sandbox in page["sandboxes"]), *(walk(query, page["next"]) if page["next"] else [])]

    assert walk("node=played&channel=stable") == ["ab", "cd", "ef", "gh"]
    assert walk("state=starting&selector=vowel=False") == ["bd", "fg", "h"]
    assert walk("incident=1") == walk("health=healthy") == [""]
    assert stocked.request("GET", "/v1/sandboxes?node=other")[0] == 404


def test_an_agent_refuses_an_older_epoch_and_a_message_that_is_too_large(fleet, link):
    agent = fleet.add_agent()
    until(lambda: "in touch with the coordinator" in agent.log())
    fleet.coordinator.kill()
    with contextlib.closing(sqlite3.connect(fleet.coordinator.state / "refit.db")) as database:
        key, name, epoch = database.execute("SELECT link_key, fleet, epoch FROM keys, fleet").fetchone()

    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.curve_server, router.curve_secretkey, router.rcvtimeo, router.linger = True, base64.b64decode(key), 60_000, 0
        router.bind(f"tcp://127.0.0.1:{fleet.coordinator.link_port}")
        route = router.recv_multipart()[0]

        router.send_multipart([route, link.ToNode(protocol=1, fleet=name, epoch=epoch - 1).SerializeToString()])
        until(lambda: f"this node has obeyed {epoch}" in agent.log())

        router.send_multipart([route, bytes(limit("TO_NODE_SIZE_MAX") + 1)])
        until(lambda: router.recv_multipart()[0] != route)

    assert "not a link message" not in agent.log()
