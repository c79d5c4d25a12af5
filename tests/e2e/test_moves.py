"""Moving sandboxes between nodes. On real VMs, with the real CRIU."""
import os
import signal

import pytest

from tests.e2e.attached import assert_echoes, attach, counter_in, open_websocket
from tests.e2e.brokered import HOST, PLAIN_CURL, PRICE, URL, KeyedSandbox, brokering_fleet
from tests.e2e.fleet import Fleet
from tests.e2e.harness import until
from tests.e2e.test_backup import restored
from tests.e2e.test_budgets import ask

WRITER = "while :; do head -c 65536 /dev/urandom >/next; md5sum </next >/next.sum; cat /next.sum /next >/pair; sync; done"


def disks(fleet):
    """The nodes that have a disk, or a part of one."""
    return [agent.name for agent in fleet.agents if list(agent.state.glob("agent/disks/*.ext4*"))]


def kinds(fleet, name):
    return [event["kind"] for event in fleet.get(f"/v1/events?after=0&sandbox={name}")["events"]]


def other_than(fleet, node):
    return next(agent for agent in fleet.agents if agent.name != node)


@pytest.mark.lab
def test_a_sandbox_moves_with_its_disk_its_processes_and_its_clients(fleet):
    fleet.add_agent()
    fleet.create("a", disk_mib=512)
    fleet.add_agent()
    sums = fleet.shell("a", "head -c 6000000 /dev/urandom >/data && head -c 3000000 /dev/urandom >/gone && "
                            "sync && md5sum /data")
    fleet.refit("sandbox", "exec", "a", "--detach", "--", "sh", "-c", WRITER)

    with counter_in(fleet, "a"):
        moved = fleet.json("sandbox", "move", "a")
        assert (moved["node"], moved["state"], moved["last_swap"]["processes"]) == ("node-2", "running", "carried")
        assert moved["node_move"]["copied_bytes"] < 64 << 20
        until(lambda: disks(fleet) == ["node-2"])

        fleet.add_edge()
        with open_websocket(fleet, "a") as websocket:
            fleet.shell("a", "rm /gone")
            assert "running on node node-1" in fleet.refit("sandbox", "move", "a", "--to", "node-1").stdout
            assert_echoes(websocket)
        until(lambda: fleet.get("/v1/edges")["edges"][0]["bytes"] > 6 << 20)

    assert kinds(fleet, "a") == ["moved", "moved"]
    assert "where it is now" in fleet.refit("sandbox", "move", "a", "--to", "node-1", status=1).stderr
    fleet.refit("sandbox", "stop", "a")
    assert "stopped on node node-2" in fleet.refit("sandbox", "move", "a").stdout
    fleet.refit("sandbox", "start", "a")
    assert fleet.shell("a", "md5sum /data") == sums
    until(lambda: [node["memory_mib_used"] for node in fleet.get("/v1/nodes")["nodes"]] == [0, 128])


def test_a_drain_moves_what_fits_and_pauses_the_rest(fleet):
    fleet.add_agent()
    fleet.create("a", "b")
    fleet.add_agent(cpus=1)
    clients = [attach(fleet, name, "cat") for name in "ab"]
    for client in clients:
        client.stdin.write(b"one\n")
        assert client.stdout.readline() == b"one\n"

    drained = fleet.json("node", "drain", "node-1")
    assert (drained["running"], drained["sandboxes"], drained["stopped"]) == (0, 1, []) and len(drained["paused"]) == 1
    assert f"paused until `refit node uncordon`: {drained['paused'][0]}" in fleet.refit("node", "drain", "node-1").stdout
    assert not fleet.agents[0].vms()

    fleet.refit("node", "uncordon", "node-1")
    assert [client.communicate(b"two\n", timeout=60)[0] for client in clients] == [b"two\n"] * 2


def test_processes_that_cannot_be_saved_stay_unless_cold_is_allowed(fleet):
    fleet.add_agent()
    fleet.create("a")
    fleet.add_agent()
    fleet.shell("a", "exec 3</dev/vdb; sleep 9999 >/dev/null 2>&1 &")
    boot = fleet.boot_id("a")

    assert "could not be saved" in fleet.refit("sandbox", "move", "a", status=1).stderr
    assert fleet.boot_id("a") == boot
    until(lambda: disks(fleet) == ["node-1"])

    assert "booted cold" in fleet.refit("sandbox", "move", "a", "--allow-cold").stderr
    assert fleet.sandbox("a")["node"] == "node-2" and fleet.boot_id("a") != boot


STAGES = ["copying", "handing-over", "landing", "done"]


@pytest.mark.parametrize("rounds", [
    pytest.param([("target", "copying"), ("source", "handing-over"), ("coordinator", "handing-over"), ("edge", "copying")],
                 id="some"),
    pytest.param([(victim, stage) for victim in ("source", "target", "coordinator", "edge") for stage in STAGES],
                 id="all", marks=pytest.mark.slow),
])
def test_whatever_is_killed_the_sandbox_is_whole_on_one_node(fleet, rounds):
    fleet.add_agent()
    fleet.create("a", disk_mib=64)
    fleet.add_agent()
    edge = fleet.add_edge()
    sums = fleet.shell("a", "head -c 4000000 /dev/urandom >/data && md5sum /data")

    for number, (victim, stage) in enumerate(rounds):
        fleet.shell("a", f"echo {number} >>/log")
        fleet.await_edges(1)
        target = other_than(fleet, fleet.sandbox("a")["node"])
        daemon = {"source": other_than(fleet, target.name), "target": target, "coordinator": fleet.coordinator, "edge": edge}

        fleet.refit("sandbox", "move", "a", "--no-wait")
        until(lambda: fleet.sandbox("a")["node_move"]["state"] in [*STAGES[STAGES.index(stage):], "failed"], pause=0.01)
        daemon[victim].restart()
        until(lambda: fleet.sandbox("a")["node_move"]["ended"])

        node = fleet.await_state("a", "running")["node"]
        until(lambda: disks(fleet) == [node])
        assert fleet.shell("a", "md5sum /data; xargs </log") == f"{sums}{' '.join(map(str, range(number + 1)))}\n"
        assert [len(holders) for holders in fleet.disk_holders().values()] == [1]


def test_a_move_to_a_node_that_dies_is_called_off(fleet):
    fleet.add_agent()
    fleet.create("a")
    target = fleet.add_agent()
    with counter_in(fleet, "a"):
        fleet.refit("sandbox", "move", "a", "--no-wait")
        until(lambda: fleet.sandbox("a")["node_move"]["state"] == "handing-over", pause=0.01)
        target.power_off()
        assert until(lambda: fleet.sandbox("a")["node_move"]["error"]) == "the other node is not in touch"
        assert fleet.await_state("a", "running")["node"] == "node-1"

    target.start()
    until(lambda: disks(fleet) == ["node-1"])
    assert kinds(fleet, "a")[0] == "move-failed"


def test_its_tokens_its_ca_its_addresses_and_its_spend_go_along(root, debian):
    with brokering_fleet(debian) as fleet:
        sandbox = KeyedSandbox(fleet, f"--price={PRICE}", budget={"requests": 5})
        fleet.add_agent(**fleet.settings)
        ask(sandbox)
        spent = sandbox.await_spent(1)

        # It holds all three from before the move, as a long-lived program does.
        script = (f"cp $SSL_CERT_FILE /tmp/ca; address=$(getent hosts {HOST} | cut -d' ' -f1); echo; while read -r line; do "
                  f"{PLAIN_CURL} --cacert /tmp/ca --capath /nowhere --resolve {HOST}:443:$address -o /dev/null "
                  f"-w '%{{http_code}}\\n' {URL}/; done")
        sandbox.shell("getent hosts first.example.com second.example.com; true")
        client = sandbox.start("sh", "-c", script)
        client.stdout.readline()

        def call():
            client.stdin.write(b"\n")
            return client.stdout.readline().decode().strip()

        for requests, node in enumerate(["node-2", "node-1"], 2):
            assert fleet.json("sandbox", "move", sandbox.name)["node"] == node
            sandbox.await_key()
            assert call() == "200"
            assert sandbox.await_spent(requests)["money"] == spent["money"] and sandbox.spent()["requests"] == requests

        fleet.refit("incident", "rotate", "--only", "task-tokens")
        assert call() == "401"
        client.kill()


def add_two_nodes(fleet):
    source = fleet.add_agent()
    fleet.create("a")
    target = fleet.add_agent()
    fleet.shell("a", "echo mine >/file")
    return source, target


def await_handover(fleet):
    fleet.refit("sandbox", "move", "a", "--no-wait")
    until(lambda: fleet.sandbox("a")["node_move"]["state"] == "handing-over", pause=0.01)


def test_a_target_that_dies_while_landing_holds_no_drain_up_and_takes_nothing_with_it(fleet):
    source, target = add_two_nodes(fleet)
    await_handover(fleet)
    for vm in target.vms():
        os.kill(vm, signal.SIGSTOP)
    until(lambda: fleet.sandbox("a")["node_move"]["state"] == "landing")
    target.power_off()

    fleet.refit("node", "drain", source.name)
    fleet.refit("node", "uncordon", source.name)
    fleet.refit("node", "retire", target.name)

    assert fleet.await_state("a", "running")["node"] == source.name and fleet.shell("a", "cat /file") == "mine\n"


@pytest.mark.parametrize("has_landed", [True, False])
def test_after_a_restore_a_sandbox_that_was_moving_is_whole_on_one_node(fleet, folder, has_landed):
    """The one backup has the move under way, and the other knows nothing of it."""
    source, target = add_two_nodes(fleet)
    if has_landed:
        target.process.send_signal(signal.SIGSTOP)
        fleet.refit("sandbox", "move", "a", "--no-wait")
        fleet.refit("backup", folder / "backup")
        target.process.send_signal(signal.SIGCONT)
        until(lambda: fleet.sandbox("a")["node_move"]["state"] == "done")
    else:
        fleet.refit("backup", folder / "backup")
        await_handover(fleet)
        target.process.send_signal(signal.SIGSTOP)
        until(lambda: "to be settled" in (fleet.sandbox("a")["detail"] or ""))
    fleet.coordinator.kill()
    target.process.send_signal(signal.SIGCONT)

    with restored(fleet.coordinator, folder / "backup") as fresh:
        after, owner = Fleet(folder, fresh, fleet.kernels), target if has_landed else source
        for agent in source, target:
            agent.configure(coordinator=fresh.url)
            agent.restart()

        field, value = ("node", target.name) if has_landed else ("state", "paused")
        until(lambda: after.sandbox("a")[field] == value)
        fresh.refit("sandbox", "start", "a")
        assert after.sandbox("a")["node"] == owner.name
        assert after.shell("a", "cat /file") == "mine\n" and len(owner.vms()) == 1 and not other_than(fleet, owner.name).vms()
