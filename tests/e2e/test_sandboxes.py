"""One node's sandboxes, on real VMs."""
import os
import pathlib
import random
import signal
import subprocess
import time

import pytest

from tests.e2e.harness import is_alive, until


def test_a_disk_is_private_has_a_size_and_goes_only_with_its_sandbox(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "b")

    fleet.shell("a", "echo mine >/etc/note")
    fleet.shell("b", "test -e /etc/note", status=1)
    fleet.shell("b", "dd if=/dev/zero of=/root/large bs=1M count=40 conv=fsync", status=1)
    assert all(disk.stat().st_size == 32 << 20 for disk in agent.state.glob("agent/disks/*"))

    fleet.refit("sandbox", "stop", "a")
    assert len(agent.vms()) == 1 and fleet.get("/v1/coverage")["total"] == 1
    assert "not running" in fleet.refit("sandbox", "exec", "a", "true", status=None).stderr
    fleet.refit("sandbox", "start", "a")
    boot = fleet.boot_id("a")
    fleet.refit("sandbox", "reboot", "a")
    assert fleet.boot_id("a") != boot
    assert fleet.shell("a", "cat /etc/note") == "mine\n"

    fleet.refit("sandbox", "rm", "a")
    assert len(list(agent.state.glob("agent/disks/*"))) == 1
    assert [sandbox["name"] for sandbox in fleet.get("/v1/sandboxes")["sandboxes"]] == ["b"]


@pytest.mark.lab
def test_vms_and_their_commands_outlive_the_daemons(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    boot = fleet.boot_id("a")
    command = fleet.coordinator.start_refit("sandbox", "exec", "a", "seq", "300000")

    output = command.stdout.readline()
    agent.restart()
    output += command.stdout.read()
    assert command.wait() == 0
    assert output.split() == [b"%d" % number for number in range(1, 300001)]

    agent.kill()
    fleet.coordinator.restart()
    agent.start()
    assert fleet.boot_id("a") == boot


def test_a_sandbox_whose_vm_dies_says_so_and_can_be_started(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    fleet.shell("a", "echo kept >/root/note; sync; echo last words >/dev/console")

    os.kill(agent.vms()[0], signal.SIGKILL)

    assert "last words" in fleet.await_state("a", "failed")["detail"]
    fleet.refit("sandbox", "start", "a")
    assert fleet.shell("a", "cat /root/note") == "kept\n"


def test_a_sandbox_comes_back_after_its_host_reboots(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    fleet.shell("a", "echo kept >/root/note; sync")

    agent.power_off()
    this_boot = pathlib.Path("/proc/sys/kernel/random/boot_id").read_text().strip().encode()
    for record in [*agent.state.glob("agent/journal/*"), *agent.state.glob("vms/*/process")]:
        record.write_bytes(record.read_bytes().replace(this_boot, this_boot[::-1]))
    agent.start()

    until(lambda: agent.log().count("is running on") == 2)
    assert until(lambda: fleet.shell("a", "cat /root/note", status=None)) == "kept\n"


def test_a_silent_nodes_sandboxes_stay_in_the_count(fleet):
    agent = fleet.add_agent()
    fleet.create("a")

    agent.kill()

    until(lambda: fleet.sandbox("a")["node_silent"])
    assert fleet.get("/v1/coverage")["total"] == 1


def test_a_node_that_needs_kvm_and_has_none_takes_no_sandbox(fleet, request):
    if os.path.exists("/dev/kvm"):
        subprocess.run(["mount", "--bind", "/dev/null", "/dev/kvm"], check=True)
        request.addfinalizer(lambda: subprocess.run(["umount", "/dev/kvm"], check=True))
    fleet.add_agent(accelerator="kvm", vmm="qemu")

    until(lambda: fleet.get("/v1/nodes/node-1")["accelerator"] == "unusable")
    assert "unable to run VMs" in fleet.refit("sandbox", "create", "a", status=1).stderr


def test_a_sandbox_runs_its_command_probe_and_hook(fleet):
    fleet.add_agent()
    fleet.refit("sandbox", "create", "a", "--env=WORD=up", "--command=echo $WORD | tee -a boots; sleep 1000",
                "--health=test -e /run/well", "--pre-stop=sleep 1; echo stopping >>boots")
    assert fleet.sandbox("a")["health"] == "starting"

    fleet.shell("a", "touch /run/well")
    until(lambda: fleet.sandbox("a")["health"] == "healthy")
    fleet.shell("a", "rm /run/well")
    until(lambda: fleet.sandbox("a")["health"] == "unhealthy")

    fleet.refit("sandbox", "reboot", "a")
    until(lambda: fleet.shell("a", "cat boots") == "up\nstopping\nup\n")
    assert fleet.refit("sandbox", "logs", "a").stdout == "up\n"


def test_sandboxes_are_selected_updated_and_expire(fleet, kernels):
    def selected(selector):
        return [each["name"] for each in fleet.json("sandbox", "list", "--selector", selector)["sandboxes"]]

    fleet.add_agent()
    fleet.create("a", "b", labels={"team": "search"})
    fleet.create("c", ttl_seconds=1000)
    fleet.refit("kernel", "publish", kernels.new)
    fleet.refit("channel", "create", "testing", "--kernel", kernels.new.digest)

    fleet.refit("sandbox", "update", "b", "--label=keep=yes", "--channel=testing")
    assert fleet.shell("b", "uname -r").strip() == kernels.new.release
    assert [selected(each) for each in ["team=search", "team, !keep", "team!=search"]] == [["a", "b"], ["a"], ["c"]]
    fleet.refit("sandbox", "update", "b", "--remove-label=team", "--channel=absent", status=1)
    fleet.refit("sandbox", "rm", "--selector=team=search,", status=2)

    fleet.refit("sandbox", "update", "c", "--ttl=2s")
    fleet.coordinator.restart()
    fleet.refit("sandbox", "rm", "--selector=team,!keep")
    until(lambda: selected("!nothing") == ["b"])


def test_a_guest_has_the_time_and_randomness_and_a_flood_hurts_only_itself(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "b")
    assert abs(int(fleet.shell("a", "date +%s")) - time.time()) < 10
    assert len({fleet.shell(name, "head -c 16 /dev/random | md5sum") for name in "ab"}) == 2

    fleet.refit("sandbox", "exec", "--detach", "a", "sh", "-c", "yes >/dev/console")
    fleet.shell("a", "cat /dev/zero >/root/large", status=1)

    assert fleet.shell("b", "echo fine") == "fine\n" and len(agent.log()) < 10_000
    fleet.refit("sandbox", "kill", "a", fleet.refit("sandbox", "exec", "-d", "b", "true").stdout.strip(), status=1)
    fleet.refit("sandbox", "stop", "a")
    fleet.refit("sandbox", "start", "a")
    fleet.shell("a", "rm /root/large && sync && echo room >/root/note")


def test_a_spare_is_used_once_gives_way_and_follows_the_channel(fleet, kernels):
    def await_spares(count):
        until(lambda: fleet.get("/v1/nodes/node-1")["spares"] == count and len(agent.vms()) == count + len(sandboxes))
        return set(agent.vms())

    agent, sandboxes = fleet.add_agent(spares=2, spare_memory="128M", memory="512M"), []
    spares = await_spares(2)

    fleet.create("a")
    sandboxes.append("a")
    assert set().union(*fleet.disk_holders().values()) < spares
    assert abs(int(fleet.shell("a", "date +%s")) - time.time()) < 10
    before = await_spares(2)

    fleet.roll_out(kernels.new)
    assert not before & until(lambda: (now := await_spares(2)).isdisjoint(before) and now)

    fleet.create("large", memory_mib=384)
    assert len(agent.vms()) == 2


def test_a_reused_pid_fools_nobody_and_strays_are_removed(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    [record] = agent.state.glob("vms/*/process")
    with subprocess.Popen(["sleep", "1000"]) as stranger:
        agent.power_off()
        record.write_text(" ".join([str(stranger.pid), *record.read_text().split()[1:]]))
        agent.start()
        fleet.await_state("a", "failed")

        (agent.state / "vms/0123456789abcdef").mkdir()
        (agent.state / "vms/not-ours").mkdir()
        until(lambda: [path.name for path in (agent.state / "vms").iterdir()] == ["not-ours"])
        assert is_alive(stranger.pid)
        stranger.kill()


@pytest.mark.slow
def test_nothing_is_left_after_200_creates_and_removes_with_the_agent_killed_at_random(fleet):
    def descriptors():
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in [agent.process.pid, agent.unprivileged_half()]]

    def is_empty():
        return not fleet.get("/v1/sandboxes")["sandboxes"] and not any(agent.state.glob("vms/*"))

    def processes():
        return [path for path in pathlib.Path("/proc").glob("[0-9]*")
                if is_alive(path.name) and path.stat().st_uid >= agent.settings["user"]]

    agent, chance, groups, reached = fleet.add_agent(), random.Random(1), set(), 0
    until(lambda: fleet.get("/v1/nodes/node-1")["kernels"])
    before = descriptors(), os.listdir("/sys/class/net")

    for number in range(200):
        name, patience = f"s{number}", time.monotonic() + (60 if number % 10 == 0 else chance.uniform(0, 0.3))
        until(lambda: fleet.coordinator.request("POST", "/v1/sandboxes", {"name": name, "memory_mib": 96})[0] < 300)
        until(lambda: fleet.sandbox(name)["state"] == "running" or time.monotonic() > patience)
        reached += fleet.sandbox(name)["state"] == "running"
        groups |= agent.cgroups()
        if number < 190 and chance.random() < 0.15:
            agent.restart()
        fleet.coordinator.call("DELETE", f"/v1/sandboxes/{name}")
        if number < 190 and chance.random() < 0.15:
            time.sleep(chance.uniform(0, 0.05))
            agent.restart()

    until(is_empty)
    until(lambda: (descriptors(), os.listdir("/sys/class/net")) == before)
    until(lambda: not [path for kind in ["disks", "journal", "images", "network"]
                       for path in agent.state.glob(f"agent/{kind}/*")])
    assert reached >= 20 and groups and not any(group.exists() for group in groups)
    assert {int(path.name) for path in processes()} == {agent.unprivileged_half(), agent.gateway(), agent.broker()}
