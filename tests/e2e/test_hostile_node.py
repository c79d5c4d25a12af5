"""One enrolled node that floods or lies, beside an honest one."""
import contextlib
import json

import pytest
import zmq
import zmq.utils.monitor

from tests.e2e.harness import resident_kib, until
from tests.e2e.played import come_online
from tests.limits import limit, names_figure


@pytest.fixture
def honest(play, stocked):
    """It has a sandbox, which has not started."""
    node = play("honest")
    node.socket.routing_id = b"honest"
    come_online(node, stocked, "honest")
    node.sandbox = stocked.call("POST", "/v1/sandboxes", {"name": "theirs"})["id"]
    node.receive(lambda message: message.desired.sandboxes)
    return node


def assert_still_served(coordinator, honest):
    honest.send()
    coordinator.call("POST", "/v1/sandboxes/theirs/stop")
    honest.receive(lambda message: any(spec.goal == spec.STOPPED for spec in message.desired.sandboxes))
    assert coordinator.get("/v1/nodes/honest")["state"] == "online"


def watch_for_hang_up(socket):
    monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    monitor.rcvtimeo = 60_000
    return lambda: zmq.utils.monitor.recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED


def test_a_node_cannot_speak_of_anothers_sandbox(play, stocked, honest, kernels):
    liar, before = play("liar").connect(), stocked.get("/v1/sandboxes/theirs")
    stray = {"id": honest.sandbox, "name": "stolen", "goal": "RUNNING", "image": "0" * 64, "kernel": kernels.old.digest,
             "move": 1, "cpus": 1, "memory_mib": 128, "disk_mib": 32}

    for state in ["RUNNING", "FAILED", "REMOVED"]:
        liar.send(report={"sandboxes": [{"id": honest.sandbox, "state": state, "move": 1, "kernel": kernels.old.digest}]})
    liar.send(report={"strays": [stray]})
    liar.send(traffic={"sandbox": honest.sandbox, "lines": [{"host": "framed.example.com", "rule": "a", "count": 1}]})
    liar.send(protocol=99)
    liar.receive(lambda message: "protocol" in message.refusal or message.desired.sandboxes and pytest.fail("it was told"))

    assert stocked.get("/v1/sandboxes")["sandboxes"] == [before]
    assert stocked.get("/v1/coverage")["total"] == 0
    assert "framed" not in stocked.refit("policy", "log", "--json").stdout
    assert_still_served(stocked, honest)


def test_a_node_cannot_take_anothers_route(play, stocked, honest):
    liar = play("liar")
    liar.socket.routing_id = b"honest"

    liar.connect().send(report={"node": {"cpus": 1}})
    until(lambda: stocked.get("/v1/nodes/liar")["cpus"] == 1)

    assert_still_served(stocked, honest)
    assert stocked.get("/v1/nodes/honest")["cpus"] == 8
    while liar.socket.poll(0):
        assert honest.sandbox.encode() not in liar.socket.recv()


def test_a_flood_of_messages_is_refused_and_passes(play, stocked, honest):
    flooder = play("flooder").connect()

    def is_refused():
        for _ in range(100):
            flooder.send(report={"node": {"cpus": 1, "version": "x" * 60, "problem": "x" * 1000}},
                         traffic={"sandbox": "x" * 200_000})
        return next((message.refusal for message in flooder.drain() if "limit" in message.refusal), None)

    assert names_figure(until(is_refused), "NODE_WORK_PER_SECOND")
    assert_still_served(stocked, honest)

    def is_heard():
        flooder.send(report={"node": {"cpus": 2}})
        return stocked.get("/v1/nodes/flooder")["cpus"] == 2

    until(is_heard)


def test_a_flood_of_traffic_lines_is_not_logged_and_hides_no_decoy(play, stocked, honest):
    lines, most = limit("TRAFFIC_LINES_MAX"), 5 * limit("NODE_TRAFFIC_LINES_PER_SECOND")
    traffic = {"sandbox": honest.sandbox, "lines": [{"host": "busy.example.com", "rule": "a", "count": 1}] * lines}

    for _ in range(10 * most // lines):
        honest.send(heartbeat=None, traffic=traffic)
    honest.send(heartbeat=None, traffic={"sandbox": honest.sandbox, "lines": [
        {"host": "decoy.example.com", "rule": "it is the host of the sandbox's decoy credential", "count": 1}]})
    until(lambda: "decoy-used" in [alarm["kind"] for alarm in stocked.get("/v1/alarms")["alarms"]])

    assert most <= max(line["count"] for line in stocked.json("policy", "log")["decisions"]) < 9 * most


def test_a_flood_that_is_slow_to_read_is_refused(play, stocked, honest, link):
    flooder = play("flooder").connect()
    relay = link.ToCoordinator(protocol=1, fleet=flooder.fleet, instance=1, relay={"sandbox": "x"})

    def is_refused():
        flooder.socket.send(relay.SerializeToString() + b"\xc0\x3e\x00" * 200_000)  # field 1000
        return next((message.refusal for message in flooder.drain() if "to read" in message.refusal), None)

    assert names_figure(until(is_refused), "NODE_READING_MSEC_PER_SECOND")
    assert_still_served(stocked, honest)


def test_relays_do_not_crowd_out_heartbeats(stocked, honest):
    for _ in range(60):
        for _ in range(limit("NODE_WORK_PER_SECOND") // 10):
            honest.send(heartbeat=None, relay={"sandbox": honest.sandbox})
        honest.send()
        assert "and KiB" not in honest.receive(lambda message: message.refusal or message.heartbeat_usec).refusal


def test_a_node_that_does_not_read_its_snapshots_is_cut_off(play, stocked, honest, kernels):
    flooder, workload = play("flooder"), json.dumps({"command": ["x" * 8000]})
    flooder.socket.rcvhwm = 1
    flooder.connect().send()
    until(lambda: "node flooder has connected" in stocked.log())
    flooder.send(report={"strays": [
        {"id": f"{number:016x}", "name": f"stray-{number}", "image": "0" * 64, "kernel": kernels.old.digest, "move": 1,
         "cpus": 1, "memory_mib": 128, "disk_mib": 32, "workload": workload} for number in range(500)]})

    def is_cut_off():
        flooder.send(instance=flooder.sequence + 2)
        return "dropping a connection to the link" in stocked.log()

    until(is_cut_off)
    assert resident_kib(stocked.process.pid) < 4 * limit("LINK_BACKLOG_MAX") / 1024
    assert_still_served(stocked, honest)


def test_a_message_that_is_too_large_ends_its_connection(play, stocked, honest):
    flooder = play("flooder")
    has_hung_up = watch_for_hang_up(flooder.socket)

    flooder.connect().socket.send(bytes(limit("TO_COORDINATOR_SIZE_MAX") + 1))

    assert has_hung_up()
    assert_still_served(stocked, honest)


def test_a_small_message_that_unpacks_to_much_is_refused(play, stocked, honest, link):
    flooder = play("flooder").connect()
    empty = link.ToCoordinator(report={"sandboxes": [{}] * 500_000}).SerializeToString()

    flooder.socket.send(empty)

    assert "not a link message" in flooder.receive(lambda message: message.refusal).refusal
    assert_still_served(stocked, honest)


def test_a_message_without_end_is_cut_off(play, stocked, honest):
    """libzmq sends no frame before its message is whole, so this one is merely far too long."""
    flooder, frame = play("flooder"), zmq.Frame(bytes(2**20))
    has_hung_up = watch_for_hang_up(flooder.socket)
    before, most = resident_kib(stocked.process.pid), limit("LINK_BACKLOG_MAX")

    with contextlib.closing(flooder.connect().socket):
        flooder.send()
        until(lambda: "node flooder has connected" in stocked.log())
        flooder.socket.send_multipart([frame] * (8 * most // len(frame)), copy=False)
        assert has_hung_up()

    assert resident_kib(stocked.process.pid) - before < most / 4 / 1024
    assert_still_served(stocked, honest)
