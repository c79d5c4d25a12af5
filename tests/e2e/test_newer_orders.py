"""A real agent, under a coordinator that the test plays and that is newer than it."""
import base64
import contextlib
import json
import sqlite3

import pytest
import zmq

from tests.e2e.harness import until

UNKNOWN_FIELD = b"\xe0\x03\x01"  # number 60
NEW_ID = "0123456789abcdef"


class PlayedCoordinator:
    def __init__(self, router, link, fleet, epoch):
        self.router, self.link, self.fleet, self.epoch = router, link, fleet, epoch
        self.route, self.generation, self.reports, self.node = router.recv_multipart()[0], 0, {}, None

    def send(self, **fields):
        message = self.link.ToNode(protocol=1, fleet=self.fleet, epoch=self.epoch, **fields)
        self.router.send_multipart([self.route, message.SerializeToString()])

    def order(self, *orders, **fields):
        self.generation += 1
        self.send(desired={"generation": self.generation, "sandboxes": orders, **fields}, send_report=True)

    def receive(self):
        self.route, data = self.router.recv_multipart()
        message = self.link.ToCoordinator.FromString(data)
        self.reports |= {report.id: report for report in message.report.sandboxes}
        if message.report.HasField("node"):
            self.node = message.report.node
        if message.HasField("heartbeat"):
            self.send()
        return message

    def await_report(self, id, wanted):
        until(lambda: self.receive() and id in self.reports and wanted(self.reports[id]))
        return self.reports[id]


@pytest.fixture
def played(fleet, link):
    """With the sandboxes a and b running, and the orders for those."""
    agent = fleet.add_agent()
    fleet.create("a", "b")
    fleet.coordinator.kill()
    with contextlib.closing(sqlite3.connect(fleet.coordinator.state / "refit.db")) as database:
        key, name, epoch = database.execute("SELECT link_key, fleet, epoch FROM keys, fleet").fetchone()

    orders = {}
    for path in agent.state.glob("agent/journal/*"):
        journal = json.loads(path.read_text())
        kept = {key: journal[key] for key in ["name", "image", "kernel", "move", "cpus", "memory_mib", "disk_mib"]}
        orders[journal["name"]] = link.SandboxSpec(id=path.name, goal="RUNNING", **kept)

    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.curve_server, router.curve_secretkey, router.rcvtimeo, router.linger = True, base64.b64decode(key), 60_000, 0
        router.bind(f"tcp://127.0.0.1:{fleet.coordinator.link_port}")
        yield PlayedCoordinator(router, link, name, epoch + 1), agent, orders["a"], orders["b"]


def changed(order, extra=b"", **fields):
    result = type(order).FromString(order.SerializeToString() + extra)
    for key, value in fields.items():
        setattr(result, key, value)
    return result


def test_an_order_that_is_not_understood_holds_up_only_its_own_sandbox(played, link):
    coordinator, agent, a, b = played
    states = link.SandboxReport
    stop = {"goal": link.SandboxSpec.STOPPED, "move": a.move + 1}

    coordinator.order(changed(a, UNKNOWN_FIELD, **stop), changed(b, **stop), snapshot=True)

    coordinator.await_report(b.id, lambda report: report.state == states.STOPPED)
    held = coordinator.await_report(a.id, lambda report: "unknown field, number 60 of SandboxSpec" in report.detail)
    assert held.state == states.RUNNING and len(agent.vms()) == 1
    assert coordinator.node.known_fields == sum(1 << field.number for field in link.SandboxSpec.DESCRIPTOR.fields)
    assert coordinator.node.known_goals == sum(1 << goal for goal in link.SandboxSpec.Goal.values())

    newer_allowance = changed(a, **stop)
    newer_allowance.allowance.MergeFromString(UNKNOWN_FIELD)
    for order, words in [(changed(a, goal=40), "unknown goal, number 40"), (changed(a, cpus=1000), "its cpus is out of bounds"),
                         (newer_allowance, "number 60 of Allowance"), (changed(a, policy="0" * 64), "its policy is missing")]:
        coordinator.order(order)
        assert coordinator.await_report(a.id, lambda report: words in report.detail).state == states.RUNNING

    coordinator.order(changed(a, **stop))
    assert coordinator.await_report(a.id, lambda report: report.state == states.STOPPED).detail == ""
    assert "ignoring a message" not in agent.log()


def test_a_sandbox_that_is_held_up_can_still_be_quarantined(played, link):
    coordinator, _, a, b = played

    coordinator.order(changed(a, UNKNOWN_FIELD, quarantined=True), b, snapshot=True)

    assert "unknown field" in coordinator.await_report(a.id, lambda report: report.state == link.SandboxReport.FROZEN).detail


def test_a_new_sandbox_starts_only_once_its_order_is_understood(played, link):
    coordinator, agent, a, b = played
    new = changed(a, id=NEW_ID, name="new")

    coordinator.order(a, b, changed(new, UNKNOWN_FIELD), changed(new, id="../x"), snapshot=True)

    assert coordinator.await_report(NEW_ID, lambda report: "unknown field" in report.detail).state == link.SandboxReport.STOPPED
    assert not list(agent.state.glob(f"agent/*/{NEW_ID}*")) and len(agent.vms()) == 2

    coordinator.order(new)
    assert coordinator.await_report(NEW_ID, lambda report: report.state == link.SandboxReport.RUNNING).detail == ""
