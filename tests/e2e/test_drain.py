"""What a tenant sees of a drain, and taking a host out of service. On real VMs."""
import datetime
import json
import os
import shutil
import subprocess

from tests.e2e.harness import until


def start(fleet, name, script):
    command = fleet.coordinator.start_refit("sandbox", "exec", name, "--", "sh", "-c", "echo; " + script,
                                            stderr=subprocess.PIPE, text=True)
    command.stdout.readline()
    return command


def moment(text):
    return datetime.datetime.fromisoformat(text)


def test_a_drain_waits_for_a_command_and_serves_those_that_come_meanwhile(fleet, kernels):
    agent = fleet.add_agent()
    fleet.create("a")

    patient = start(fleet, "a", "sleep 9999")
    fleet.start_rollout(kernels.new, cold=True, drain_seconds=3600)
    until(lambda: "its commands" in (fleet.get("/v1/rollouts/latest")["detail"] or ""))
    assert fleet.shell("a", "uname -r") == kernels.old.release + "\n"
    assert fleet.coordinator.request("GET", "/v1/sandboxes/a/files?path=/etc/hostname")[0] == 200
    assert patient.poll() is None and len(agent.vms()) == 2
    patient.kill()

    assert fleet.await_rollout()["state"] == "done" and fleet.shell("a", "uname -r") == kernels.new.release + "\n"


def test_a_guest_that_ignores_the_drain_is_patched_on_time_and_its_owner_is_told(fleet, kernels):
    fleet.add_agent()
    owner, other = (fleet.json("token", "create", name, "--role=runner")["token"] for name in ["owner", "other"])
    fleet.refit("sandbox", "create", "a", "--memory=128M", "--pre-stop=trap '' TERM; sleep 9999", token=owner)
    follower = fleet.coordinator.start_refit("events", "--follow", "--json", "--after=0", token=owner)
    job = fleet.refit("sandbox", "exec", "a", "--detach", "--", "sleep", "9999").stdout.strip()
    endless = start(fleet, "a", "trap '' TERM; sleep 9999")

    assert fleet.roll_out(kernels.new, cold=True, drain_seconds=3)["state"] == "done"

    assert endless.wait(60) != 0
    assert "deadline of the sandbox's drain, and was cut off: rollout 1 reboots it onto Linux" in endless.stderr.read()
    assert "cut off" in fleet.refit("sandbox", "wait", "a", job, status=None).stderr

    drain, reboot = (json.loads(follower.stdout.readline()) for _ in range(2))
    follower.kill()
    assert (drain["kind"], reboot["kind"], reboot["subject"]) == ("drain-started", "rebooted", "a")
    assert moment(drain["time"]) <= moment(drain["deadline"]) <= moment(drain["time"]) + datetime.timedelta(seconds=3)
    assert moment(drain["deadline"]) <= moment(reboot["time"]) and kernels.new.release in reboot["detail"]
    assert fleet.get("/v1/events", token=other) == {"events": []}


def test_a_guest_whose_kernel_hangs_is_patched_too(fleet, kernels):
    agent = fleet.add_agent(stop_timeout="2s")
    fleet.create("a")
    fleet.shell("a", "echo kept >note; sync")
    subprocess.run(["kill", "-STOP", str(agent.vms()[0])], check=True)

    assert fleet.roll_out(kernels.new, cold=True, drain_seconds=1)["state"] == "done"

    assert fleet.shell("a", "cat note; uname -r") == f"kept\n{kernels.new.release}\n"


def test_a_hold_keeps_a_sandbox_at_work_until_it_is_released_or_the_deadline_nears(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", pre_stop=["sh", "-c", "echo hook >>/root/hooks"])
    fleet.refit("sandbox", "hold", "a", "--for=1h")

    fleet.start_rollout(kernels.new, cold=True, drain_seconds=3600)
    until(lambda: "its hold" in (fleet.get("/v1/rollouts/latest")["detail"] or ""))
    assert fleet.shell("a", "uname -r; cat hooks 2>/dev/null; true") == kernels.old.release + "\n"
    fleet.refit("sandbox", "hold", "a", "--release")
    assert fleet.await_rollout()["state"] == "done"

    fleet.refit("sandbox", "hold", "a", "--for=1h")
    assert fleet.roll_out(kernels.old, cold=True, drain_seconds=8, allow_reopen=True)["state"] == "done"
    assert fleet.shell("a", "cat hooks") == "hook\nhook\n"


def test_a_drained_host_reboots_and_uncordon_brings_back_what_ran(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "idle", pre_stop=["sh", "-c", "echo saved >/root/note"])
    fleet.refit("sandbox", "stop", "idle")

    assert "0 of 2 sandboxes running" in fleet.refit("node", "drain", "node-1", "--stop").stdout
    assert agent.vms() == []
    assert "out of service" in fleet.refit("sandbox", "create", "b", status=1).stderr
    assert "uncordon" in fleet.refit("sandbox", "start", "idle", status=1).stderr
    agent.power_off()
    agent.start()

    assert "1 of 2 sandboxes running" in fleet.refit("node", "uncordon", "node-1").stdout
    assert fleet.shell("a", "cat note") == "saved\n"
    assert fleet.sandbox("idle")["state"] == "stopped"


def test_a_vmm_rollout_moves_sandboxes_off_the_old_binary(fleet, folder):
    def programs():
        return sorted(os.stat(f"/proc/{pid}/exe").st_ino for pid in agent.vms())

    vmm = shutil.copy(shutil.which("qemu-system-x86_64"), folder / "qemu")
    agent = fleet.add_agent(vmm_program=str(vmm))
    fleet.create("a")
    before = fleet.get("/v1/nodes/node-1")
    assert before["vmm"].startswith("QEMU") and before["host_kernel"] == os.uname().release

    with open(shutil.copy(vmm, folder / "upgraded"), "ab") as upgraded:
        upgraded.write(b"a newer build")
    os.rename(folder / "upgraded", vmm)
    fleet.create("b")
    boot = fleet.boot_id("b")
    assert fleet.get("/v1/nodes/node-1")["on_older_vmm"] == 1
    assert [share["percent"] for share in fleet.get("/v1/coverage")["vmms"]] == [50, 50]

    rollout = fleet.json("rollout", "start", "--vmm", "--soak=0", "--watch")

    assert rollout["reached"]["p100"] and fleet.boot_id("b") == boot
    assert programs() == [os.stat(vmm).st_ino] * 2
    [share] = fleet.get("/v1/coverage")["vmms"]
    assert share["digest"] == fleet.get("/v1/nodes/node-1")["vmm_digest"] != before["vmm_digest"]


def test_a_command_that_comes_just_as_a_drain_ends_runs_exactly_once(fleet):
    fleet.add_agent()
    fleet.create("a")
    follower = fleet.coordinator.start_refit("events", "--follow", "--json", "--after=0")

    for _ in range(8):
        fleet.coordinator.call("POST", "/v1/sandboxes/a/reboot")
        next(line for line in follower.stdout if b"drain-started" in line)
        fleet.shell("a", "echo ran >>/runs")
        fleet.await_state("a", "running")
    follower.kill()

    assert fleet.shell("a", "cat /runs") == "ran\n" * 8
