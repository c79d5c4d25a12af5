"""One node's sandboxes, on real VMs."""
import os
import pathlib
import signal
import subprocess

from tests.e2e.harness import until
from tests.places import PROGRAMS


def test_exec_passes_on_arguments_output_and_status(fleet):
    fleet.add_agent()
    fleet.refit("sandbox", "create", "a", "--memory=128M", "--disk=32M")

    result = fleet.refit("sandbox", "exec", "a", "--", "sh", "-c", 'printf %s "$1"; echo oh >&2; exit 7', "-",
                         "$HOME; 'é'\n", status=7)
    assert (result.stdout, result.stderr) == ("$HOME; 'é'\n", "oh\n")

    assert fleet.shell("a", "cat /bin/busybox", text=False) == pathlib.Path("/bin/busybox").read_bytes()
    assert "no-such-program" in fleet.refit("sandbox", "exec", "a", "no-such-program", status=127).stderr
    fleet.shell("a", "kill -9 $$", status=128 + 9)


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


def test_vms_and_their_commands_outlive_the_daemons(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    boot = fleet.boot_id("a")
    command = subprocess.Popen([PROGRAMS / "refit", "sandbox", "exec", "a", "seq", "300000"],
                               env=fleet.coordinator.environment(), stdout=subprocess.PIPE)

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
    fleet.shell("a", "echo kept >/root/note; sync")

    os.kill(agent.vms()[0], signal.SIGKILL)

    assert fleet.await_state("a", "failed")["detail"]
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


def test_only_the_root_half_has_privilege(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "b")
    uids = set()

    for pid in [agent.unprivileged_half(), *agent.vms()]:
        status = dict(line.split(":\t", 1) for line in pathlib.Path(f"/proc/{pid}/status").read_text().splitlines())
        assert (int(status["CapEff"], 16), int(status["CapPrm"], 16), status["NoNewPrivs"]) == (0, 0, "1")
        uids |= set(status["Uid"].split())

    assert len(uids) == 3 and "0" not in uids
    assert "emulation" in fleet.refit("node", "list").stdout


def test_a_node_that_needs_kvm_and_has_none_takes_no_sandbox(fleet):
    subprocess.run(["sh", "-c", "[ ! -e /dev/kvm ] || mount --bind /dev/null /dev/kvm"], check=True)
    fleet.add_agent(accelerator="kvm")

    until(lambda: fleet.get("/v1/nodes/node-1")["accelerator"] == "unusable")
    assert "unable to run VMs" in fleet.refit("sandbox", "create", "a", status=1).stderr
