"""Swaps that keep a sandbox's processes, and pause, resume and fork. On real VMs, with the real CRIU."""
import concurrent.futures
import json
import os
import signal
import socket
import subprocess

import pytest

from tests.e2e.harness import free_port, until

COUNTER = 'i=0; while :; do i=$((i + 1)); echo "$$ $i" >/tmp/next; mv /tmp/next /tmp/count; sleep 0.1; done'


def start_counter(fleet, name):
    fleet.refit("sandbox", "exec", name, "--detach", "--", "sh", "-c", COUNTER)
    until(lambda: fleet.shell(name, "cat /tmp/count", status=None))
    return read_counter(fleet, name)


def read_counter(fleet, name):
    return tuple(map(int, fleet.shell(name, "cat /tmp/count").split()))


def assert_goes_on(fleet, name, before):
    now = read_counter(fleet, name)
    assert now[0] == before[0] and now[1] >= before[1]
    until(lambda: read_counter(fleet, name) > now)


def events(fleet, name):
    return [(event["kind"], event["detail"]) for event in fleet.get("/v1/events?after=0")["events"] if event["subject"] == name]


def outcome(rollout):
    return rollout["state"], rollout["carried"], rollout["went_cold"], rollout["lost_processes"]


def attach(fleet, name, *arguments):
    return fleet.coordinator.start_refit("sandbox", "exec", name, *arguments, stdin=subprocess.PIPE, bufsize=0)


@pytest.mark.lab
def test_processes_commands_and_connections_go_on_across_a_rollout_and_its_rollback(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", pre_stop=["touch", "/hook-ran"])
    counter, port = start_counter(fleet, "a"), free_port()
    fleet.shell("a", "echo kept >/dev/shm/memory; nc -ll -p 7 -e cat >/dev/null 2>&1 &")
    numbers = attach(fleet, "a", "--", "sh", "-c", "i=0; until [ -e /enough ]; do i=$((i + 1)); echo $i; done; echo end $i")
    terminal = attach(fleet, "a", "--terminal", "--", "sh", "-c", "stty -echo; echo ready; read line; echo got $line")
    forward = fleet.coordinator.start_refit("sandbox", "forward", "a", f"{port}:7")
    forward.stdout.readline()
    assert terminal.stdout.readline().strip() == b"ready"

    with concurrent.futures.ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", port), timeout=120) as echo:
        output = pool.submit(numbers.stdout.readall)
        try:
            echo.sendall(b"one")
            assert echo.recv(3) == b"one"
            assert outcome(fleet.roll_out(kernels.new)) == ("done", 1, 0, 0), fleet.sandbox("a")["last_swap"]
            assert fleet.shell("a", "uname -r; cat /dev/shm/memory") == f"{kernels.new.release}\nkept\n"
            fleet.refit("rollout", "rollback", "latest", "--watch")
            echo.sendall(b"two")
            assert echo.recv(3) == b"two"
        finally:
            forward.kill()
            fleet.shell("a", "touch /enough")

    *lines, last = output.result().decode().splitlines()
    assert lines == [str(number) for number in range(1, int(last.split()[1]) + 1)] and numbers.wait() == 0
    assert terminal.communicate(b"this\n", timeout=60)[0].strip() == b"got this"
    assert fleet.shell("a", "uname -r; ls /hook-ran", status=1) == f"{kernels.old.release}\n"
    assert_goes_on(fleet, "a", counter)
    assert fleet.shell("a", "stat -c %d / /bin/busybox /enough").split() == ["40"] * 3
    assert [kind for kind, _ in events(fleet, "a")] == ["carried", "carried"]


def test_cold_on_a_rollout_or_a_sandbox_drains_and_boots_afresh(fleet, kernels):
    fleet.add_agent()
    fleet.create("plain")
    fleet.create("cold", cold=True)
    for name in ["plain", "cold"]:
        fleet.shell(name, "touch /dev/shm/mark")

    def marked():
        return [fleet.shell(name, "ls /dev/shm") for name in ["plain", "cold"]]

    assert outcome(fleet.roll_out(kernels.new)) == ("done", 1, 1, 0) and marked() == ["mark\n", ""]
    assert outcome(fleet.roll_out(kernels.old, cold=True, allow_reopen=True)) == ("done", 0, 2, 0) and marked() == ["", ""]
    assert events(fleet, "plain")[-1][1].endswith("it booted cold, as was asked")


@pytest.mark.parametrize("script, reason", [
    ("exec 3</dev/vdb; sleep 9999", "has a disk or a file of /dev open"),
    pytest.param("mkdir /dev/own; cd /dev/own; sleep 9999", "a file of /dev open", marks=pytest.mark.slow),
    pytest.param("ip address add 10.9.9.9/32 dev lo; sleep 9999", "a network address", marks=pytest.mark.slow),
    ("exec 3</dev/hwrng; sleep 9999", "CRIU says"),
    pytest.param("head -c 30000000 /dev/zero >/dev/shm/large; sleep 9999", "its disk has only", marks=pytest.mark.slow),
], ids=["known", "folder", "address", "refused", "no-room"])
def test_what_cannot_be_carried_is_not_killed_and_gets_a_drain(fleet, kernels, script, reason):
    fleet.add_agent()
    fleet.create("a", pre_stop=["sh", "-c", "pidof sleep >/alive; killall sleep"])
    fleet.refit("sandbox", "exec", "a", "--detach", "--", "sh", "-c", script)
    until(lambda: fleet.shell("a", "pidof sleep", status=None))

    assert reason in fleet.refit("sandbox", "pause", "a", status=1).stderr
    assert reason in fleet.refit("sandbox", "fork", "a", "b", status=1).stderr
    until(lambda: [sandbox["name"] for sandbox in fleet.get("/v1/sandboxes")["sandboxes"]] == ["a"])
    pid = fleet.shell("a", "pidof sleep")

    assert outcome(fleet.roll_out(kernels.new)) == ("done", 0, 1, 0)
    assert fleet.shell("a", "cat /alive; uname -r") == f"{pid}{kernels.new.release}\n"
    assert [kind for kind, detail in events(fleet, "a") if reason in detail] == ["pause-failed", "drain-started", "rebooted"]


@pytest.mark.lab
def test_a_paused_sandbox_has_no_vm_holds_no_rollout_up_and_resumes_on_the_new_kernel(fleet, kernels):
    agent = fleet.add_agent()
    fleet.create("a")
    counter, waiting = start_counter(fleet, "a"), attach(fleet, "a", "--", "sh", "-c", "echo; read line; echo $line")
    waiting.stdout.readline()

    assert fleet.json("sandbox", "pause", "a")["kernel"] is None
    until(lambda: not agent.vms())
    assert "refit sandbox resume" in fleet.refit("sandbox", "exec", "a", "--", "true", status=125).stderr
    assert fleet.get("/v1/coverage")["total"] == 0 and fleet.roll_out(kernels.new)["total"] == 0

    agent.power_off()
    agent.start()
    assert fleet.json("sandbox", "resume", "a")["kernel"]["release"] == kernels.new.release
    assert waiting.communicate(b"still here\n", timeout=60)[0] == b"still here\n"
    assert_goes_on(fleet, "a", counter)
    assert [kind for kind, _ in events(fleet, "a")] == ["paused", "resumed"]

    fleet.refit("sandbox", "pause", "a")
    fleet.refit("sandbox", "stop", "a")
    fleet.refit("sandbox", "start", "a")
    assert fleet.json("sandbox", "tasks", "a")["tasks"] == []


def test_a_checkpoint_cuts_no_sleep_short(fleet, folder):
    """C's sleep() gives up when it is interrupted."""
    subprocess.run(["gcc", "-static", "-x", "c", "-", "-o", folder / "nap"], check=True,
                   input=b"unsigned sleep(unsigned); int main(void) { return sleep(9999) > 0; }")
    fleet.add_agent()
    fleet.create("a")
    fleet.refit("sandbox", "cp", folder / "nap", "a:/nap")
    fleet.refit("sandbox", "exec", "a", "--detach", "--", "/nap")
    until(lambda: fleet.shell("a", "grep -l sleeping /proc/$(pidof nap)/status", status=None))

    fleet.refit("sandbox", "fork", "a", "b")
    fleet.refit("sandbox", "pause", "b")
    fleet.refit("sandbox", "resume", "b")

    assert fleet.shell("a", "pidof nap") == fleet.shell("b", "pidof nap")


def test_an_idle_sandbox_is_paused_and_a_command_wakes_it(fleet):
    fleet.add_agent()
    fleet.create("a", "busy", idle_seconds=5)
    fleet.shell("a", "sleep 9999 >/dev/null 2>&1 &")
    fleet.refit("sandbox", "exec", "busy", "--detach", "--", "sh", "-c", "while :; do :; done")
    pid = fleet.shell("a", "pidof sleep")

    fleet.await_state("a", "paused")

    assert fleet.shell("a", "pidof sleep") == pid and events(fleet, "busy") == []
    fleet.refit("sandbox", "hold", "a", "--for=10s")
    fleet.await_state("a", "paused")


@pytest.mark.lab
def test_a_fork_has_the_disk_and_the_processes_and_goes_its_own_way(fleet):
    fleet.add_agent()
    token = fleet.json("token", "create", "team", "--role=runner")["token"]
    fleet.refit("tenant", "set", "team", "--sandboxes=3")
    fleet.refit("sandbox", "create", "a", "--memory=128M", "--disk=32M", token=token)
    counter, waiting = start_counter(fleet, "a"), attach(fleet, "a", "--", "sh", "-c", "echo; sleep 9999")
    waiting.stdout.readline()

    assert fleet.json("sandbox", "fork", "a", "b", token=token)["forked_from"] == fleet.sandbox("a")["id"]
    fleet.shell("b", "echo b >/only")
    fleet.refit("sandbox", "pause", "b")
    fleet.refit("sandbox", "fork", "b", "c", token=token)

    for name in "ac":
        assert_goes_on(fleet, name, counter)
    assert fleet.shell("c", "hostname; cat /etc/hostname /only; grep -c . /run/secrets/vault.env")[:6] == "c\nc\nb\n"
    assert fleet.shell("a", "ls /only", status=1) == "" and waiting.poll() is None
    assert [[task["state"] for task in fleet.json("sandbox", "tasks", name)["tasks"]] for name in "ac"] == [
        ["attached", "detached"], ["detached", "detached"]]
    assert "quota" in fleet.refit("sandbox", "fork", "a", "d", token=token, status=1).stderr
    waiting.kill()


def damage_checkpoint(fleet, agent, name):
    disk = agent.state / "agent/disks" / f"{fleet.sandbox(name)['id']}.ext4"
    subprocess.run(["debugfs", "-w", "-R", "rm /checkpoint/pages-1.img", disk], check=True, capture_output=True)


def test_a_damaged_checkpoint_costs_only_its_own_processes(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "neighbour")
    counter = start_counter(fleet, "neighbour")
    fleet.shell("a", "echo safe >/file; sleep 9999 >/dev/null 2>&1 &")
    fleet.refit("sandbox", "pause", "a")
    damage_checkpoint(fleet, agent, "a")

    assert "could not be restored" in fleet.refit("sandbox", "resume", "a", status=1).stderr

    assert fleet.shell("a", "cat /file; pidof sleep", status=1) == "safe\n"
    assert events(fleet, "a")[-1][0] == "rebooted" and "its processes were lost" in events(fleet, "a")[-1][1]
    assert_goes_on(fleet, "neighbour", counter)


def test_a_guest_that_never_ends_its_checkpoint_is_patched_by_the_deadline(fleet, kernels):
    agent = fleet.add_agent(stop_timeout="2s")
    fleet.create("a")
    fleet.shell("a", "echo safe >/file; sync")
    [vm] = agent.vms()
    os.kill(vm, signal.SIGSTOP)

    assert outcome(fleet.roll_out(kernels.new, drain_seconds=3)) == ("done", 0, 1, 0)

    assert fleet.shell("a", "cat /file; uname -r") == f"safe\n{kernels.new.release}\n"
    assert fleet.sandbox("a")["last_swap"]["reason"] == "its processes were not saved by the deadline"


def test_the_canary_stops_a_kernel_on_which_restores_fail(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", "b", "c", "d")
    for name in "abcd":
        fleet.shell(name, "nc -ll -p 7 -e cat >/dev/null 2>&1 &")

    rollout = fleet.roll_out(kernels.cannot_restore, waves="1,100%")

    assert (rollout["state"], rollout["lost_processes"]) == ("rolled-back",
                                                             2) and "lost its processes" in rollout["rollback_cause"]
    assert sorted(bool(fleet.shell(name, "pidof nc", status=None)) for name in "abcd") == [False, False, True, True]


def test_processes_come_back_on_the_old_kernel_if_the_new_one_cannot_mount(fleet, kernels):
    fleet.add_agent()
    fleet.create("a")
    counter = start_counter(fleet, "a")

    assert fleet.roll_out(kernels.cannot_mount)["state"] == "rolled-back"

    assert_goes_on(fleet, "a", counter)


def test_a_sandbox_that_expires_within_the_drain_is_left_to_expire_unless_it_is_given_more_time(fleet, kernels):
    fleet.add_agent()
    fleet.create("brief", "prolonged", ttl_seconds=600)

    fleet.start_rollout(kernels.new, drain_seconds=3600)
    until(lambda: "left to expire, and 1 more" in (fleet.get("/v1/rollouts/latest")["detail"] or ""))
    fleet.refit("sandbox", "update", "prolonged", "--ttl=20m")
    fleet.refit("sandbox", "update", "brief", "--ttl=1s")

    assert outcome(fleet.await_rollout()) == ("done", 1, 0, 0)
    assert [kind for kind, _ in events(fleet, "brief")] == ["expired", "removed"]


@pytest.mark.parametrize("victim", ["agent", pytest.param("vms", marks=pytest.mark.slow)])
def test_a_kill_at_any_step_leaves_one_copy_of_the_processes_or_a_cold_boot_on_the_whole_disk(fleet, kernels, victim):
    agent = fleet.add_agent()
    fleet.create("a")
    fleet.refit("kernel", "publish", kernels.new)
    journal, serial = agent.state / "agent/journal" / fleet.sandbox("a")["id"], 'while :; do echo $((++i)); sleep 0.1; done'

    for step, phase in enumerate(["settling", "saving", "stopping", "starting"]):
        fleet.shell("a", f"killall sh; echo {step} >/file; sync", status=None)
        fleet.shell("a", f"echo {step} >/file; sync; sh -c '{serial}' >/lines 2>&1 &")
        before = len(agent.log())
        target = kernels.new if fleet.sandbox("a")["kernel"]["digest"] == kernels.old.digest else kernels.old
        fleet.start_rollout(target, allow_reopen=True, retry=True, max_failures="100%", drain_seconds=60)
        until(lambda: f"a is {phase}" in agent.log()[before:], pause=0.001)

        if victim == "agent":
            agent.restart()
        else:
            for pid in agent.vms():
                os.kill(pid, signal.SIGKILL)
        fleet.await_rollout()
        until(lambda: fleet.refit("sandbox", "start", "a", status=None).returncode == 0
              and fleet.shell("a", "echo", status=None))

        lines = fleet.shell("a", "cat /lines", status=None).replace("\0", "").split()
        assert lines == [str(number + 1) for number in range(len(lines))], (phase, json.loads(journal.read_text()))
        assert fleet.shell("a", "cat /file") == f"{step}\n" and not fleet.shared_disks()
