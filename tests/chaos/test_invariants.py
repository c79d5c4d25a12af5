"""Each checker passes on a sound fleet, and fails once its invariant has really been broken."""
import contextlib
import json
import shutil
import subprocess

import pytest

from tests.chaos import guest, invariants
from tests.chaos.convergence import converge, unsettled_accounts
from tests.chaos.faults import dropping
from tests.chaos.travel import COUNTED, MARKER, require_count
from tests.chaos.violation import Violation
from tests.chaos.work import Users
from tests.chaos.world import CVE, World
from tests.e2e.harness import until
from tests.e2e.outside import SECOND_SERVER


@pytest.fixture(scope="module")
def world(root):
    with World(1, 1) as world:
        world.users = Users(world)
        converge(world, world.users)
        yield world


def await_violation(check, match):
    with pytest.raises(Violation, match=match):
        until(check)


def test_a_second_vm_on_a_disk_is_noticed(world):
    [disk] = world.nodes[0].daemon.state.glob("agent/disks/*.ext4")
    invariants.check_single_writers(world)

    with subprocess.Popen(["qemu-system-x86_64", "-M", "none", "-nodefaults", "-display", "none", "-S", "-blockdev",
                           f"file,node-name=disk,filename={disk},locking=off"]) as intruder, contextlib.ExitStack() as stack:
        stack.callback(intruder.kill)
        await_violation(lambda: invariants.check_single_writers(world), "two VMs")


@pytest.mark.parametrize("harm", ["rm {}", "printf x | dd of={} conv=notrunc"])
def test_a_lost_or_changed_file_is_noticed(world, harm):
    [tenant] = world.users.tenants
    tenant.write()
    invariants.check_guest_data(world, tenant)

    path = list(tenant.synced)[-1]
    world.shell(tenant.name, harm.format(path))

    with pytest.raises(Violation, match=f"synced data was lost.*{path}"):
        invariants.check_guest_data(world, tenant)
    del tenant.synced[path]


def test_overstated_coverage_is_noticed(world):
    def say_fixed_in(build):
        world.feed.add(CVE, f"5.10:{build.version}")
        world.fleet.refit("feed", "add", "cna", world.feed)

    invariants.check_coverage(world)

    say_fixed_in(world.kernels.old)

    with pytest.raises(Violation, match="overstated: 1 of 1"):
        invariants.check_coverage(world)
    say_fixed_in(world.kernels.new)


def test_a_process_that_goes_with_no_reboot_is_noticed(world):
    traveller = world.users.traveller
    traveller.look_for_marker()
    traveller.nap()
    traveller.look_for_marker()
    assert world.counts["pauses"] == 1 and traveller.losses == 0

    world.shell(traveller.name, f"kill $(ps | awk '/[s]{MARKER[1:]}/ {{print $1}}')")
    traveller.look_for_marker()

    assert "lost its processes 1 times" in list(unsettled_accounts(world, world.users))[-1]
    traveller.losses = 0


def test_a_request_that_was_not_charged_is_noticed(world):
    [tenant], log = world.users.tenants, world.provider.folder / "requests.log"
    whole = log.read_text()
    log.write_text(whole + json.dumps({"target": f"/?{tenant.name}"}) + "\n")

    assert until(lambda: list(unsettled_accounts(world, world.users)) == [f"1 of the requests of {tenant.name} are forgotten"])
    log.write_text(whole)


@pytest.mark.parametrize("numbers, is_whole", [([1, 3], False), ([1, 1], False), (range(1, COUNTED), True)])
def test_output_that_was_lost_or_repeated_is_noticed(numbers, is_whole):
    require_count(b"1\n2\n", False)

    with pytest.raises(Violation, match="output was changed"):
        require_count("".join(f"{number}\n" for number in numbers).encode(), is_whole)


def test_a_fleet_that_does_not_converge_is_noticed(world):
    with dropping(world.nodes[0], "cut", 100, 100):
        world.users.clerk.rotate("secret")
        with pytest.raises(Violation, match="did not converge.*node-1 lacks the key"):
            converge(world, world.users, seconds=1)


def test_a_denied_request_or_packet_that_passes_is_noticed(world):
    """The guest's own probes get through, under a policy that is not the one that they are held to."""
    clerk = world.users.clerk
    clerk.move_door()
    converge(world, world.users)

    for policy, match in [(guest.policy(clerk.door - 1), "door that had been shut"),
                          ({"allow": [guest.DENIED_NAME]}, "denied name"), ({"allow": [SECOND_SERVER]}, "denied packets")]:
        world.ask("PUT", "/v1/policies/default", policy)

        def is_noticed():
            try:
                invariants.check_denials(world)
            except Violation as violation:
                return match in str(violation)

        assert until(is_noticed)
    clerk.move_door()


def test_a_lost_write_is_noticed(world):
    """The coordinator's disk goes back to how it was."""
    clerk, state, copy = world.users.clerk, world.coordinator.state, world.folder / "copy"

    def restart_after(*copying):
        world.coordinator.kill()
        for path in copying[1].glob("refit.db*"):
            path.unlink()
        shutil.copytree(*copying, dirs_exist_ok=True)
        world.centre.start()
        world.coordinator.await_lead()

    restart_after(state, copy)
    clerk.write()
    invariants.check_acknowledged_writes(world, clerk)

    restart_after(copy, state)

    with pytest.raises(Violation, match="acknowledged write was lost.*policy-"):
        invariants.check_acknowledged_writes(world, clerk)


def test_a_daemon_that_ends_by_itself_is_noticed(world):
    world.centre.supervise()

    world.coordinator.kill()

    with pytest.raises(AssertionError, match="ended by itself"):
        world.centre.supervise()
