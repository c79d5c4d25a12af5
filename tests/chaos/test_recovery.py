"""Faults that the fleet once did not get over, each on its own."""
import contextlib
import time

import pytest

from tests.chaos.convergence import converge
from tests.chaos.faults import DAY, full_disk
from tests.chaos.invariants import check_guest_data, doors_passed
from tests.chaos.work import Users
from tests.chaos.world import Unanswered, World
from tests.e2e.harness import PATIENCE_SECONDS, until


@pytest.fixture(scope="module")
def world(root):
    with World(1, 1) as world:
        world.users = Users(world)
        yield world


@pytest.fixture
def node(world):
    converge(world, world.users)
    yield world.nodes[0]
    print(world.nodes[0].daemon.log()[-2000:])


@pytest.fixture
def tenant(world):
    return world.users.tenants[0]


@contextlib.contextmanager
def wrong_clock(machine, days):
    machine.shift_clock(days * DAY)
    try:
        yield
    finally:
        machine.shift_clock(0)


def await_rotation(world, kind):
    world.users.clerk.rotate(kind)
    until(lambda: world.list("rotations")[0]["parts"][0]["seconds"] is not None)


def test_a_guest_waits_out_a_full_disk_and_loses_no_write(world, node, tenant):
    boot = tenant.boot
    script = "echo; read go; head -c 2000000 /dev/urandom | dd of=/large conv=fsync"

    with world.start_refit("sandbox", "exec", tenant.name, "--", "sh", "-c", script) as writer:
        writer.stdout.readline()
        with full_disk(node):
            writer.stdin.write(b"\n")
            until(lambda: writer.poll() is not None or "room" in str(world.fleet.sandbox(tenant.name)["detail"]))
            assert writer.poll() is None
            node.daemon.kill()
        node.start()
        assert writer.wait(PATIENCE_SECONDS) == 0

    tenant.write()
    check_guest_data(world, tenant)
    assert tenant.boot == boot and not world.fleet.sandbox(tenant.name)["detail"]


def test_a_write_beyond_a_guests_own_disk_fails_and_pauses_nothing(world, node, tenant):
    with pytest.raises(Unanswered, match="Input/output error|No space"):
        world.shell(tenant.name, "cd /sys/block; disk=$(dirname $(grep -l 0 vd?/ro)); "
                                 "dd if=/dev/zero of=/dev/$disk bs=1M seek=64 count=1 conv=fsync")
    tenant.write()


def test_an_agent_starts_on_a_full_disk_and_gives_its_guests_their_network(world, node, tenant):
    node.daemon.kill()

    with full_disk(node):
        passed, ready = len(doors_passed(world)[tenant.name]), node.daemon.log().count("is checked and ready")
        node.start()
        until(lambda: not node.is_up() or node.daemon.log().count("is checked and ready") >= ready + 2)
        assert node.is_up()
    until(lambda: len(doors_passed(world)[tenant.name]) > passed)


@pytest.mark.parametrize("seconds", [0, 0.05, 0.15, 0.4])
def test_a_paused_sandbox_keeps_its_processes_when_its_agent_dies_as_it_resumes(world, node, tenant, seconds):
    """The times aim the kill at different stages of the restore. Any stage must pass."""
    traveller = world.users.traveller
    traveller.look_for_marker()
    losses = traveller.losses
    world.fleet.refit("sandbox", "pause", tenant.name)

    with node.daemon.log_path.open() as log:
        log.read()
        traveller.tell("resume")
        until(lambda: " is starting" in log.read(), pause=0.002)
    time.sleep(seconds)
    node.daemon.kill()
    node.start()

    until(lambda: world.fleet.sandbox(tenant.name)["state"] == "running")
    traveller.look_for_marker()
    assert traveller.losses == losses and not traveller.lost_restores()


@pytest.mark.parametrize("days", [400, -400])
def test_a_guest_that_booted_under_a_wrong_clock_follows_its_correction(world, node, tenant, days):
    with wrong_clock(node, days):
        world.fleet.refit("sandbox", "reboot", tenant.name)
        tenant.write()
    boot = tenant.boot

    converge(world, world.users)
    assert tenant.boot == boot


def test_an_owner_hears_of_a_reboot_while_the_coordinators_clock_is_behind(world, node, tenant):
    before = len(world.users.traveller.reboots())

    with wrong_clock(world.centre, -400):
        world.fleet.refit("sandbox", "reboot", tenant.name)

    assert len(world.users.traveller.reboots()) == before + 1


@pytest.mark.parametrize("restarts", [False, True])
def test_a_command_outlasts_its_edge_while_the_coordinators_clock_is_behind(world, node, tenant, restarts):
    script = """trap 'trap "exit 7" TERM; echo caught' TERM; echo; while :; do read line && echo $line; done"""

    def crash(machine):
        machine.daemon.kill()
        machine.start()

    with world.start_refit("sandbox", "exec", tenant.name, "--", "sh", "-c", script) as client:
        client.stdout.readline()
        client.terminate()
        assert client.stdout.readline() == b"caught\n"

        with wrong_clock(world.centre, -400):
            if restarts:
                crash(world.centre)
            crash(world.edge)
            client.stdin.write(b"still here\n")
            assert client.stdout.readline() == b"still here\n"
            client.terminate()
            assert client.wait(PATIENCE_SECONDS) == 7


def test_certificates_that_were_made_under_a_fast_clock_work_once_it_is_right(world, node):
    with wrong_clock(node, 400), wrong_clock(world.centre, 400):
        await_rotation(world, "broker-ca")
        await_rotation(world, "certificate")

    assert world.coordinator.get("/v1/status")
    converge(world, world.users)
