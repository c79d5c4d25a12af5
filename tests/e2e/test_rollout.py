"""The main job, on real VMs."""
import json
import os
import re
import signal
import subprocess

import pytest

from tests.e2e.harness import until
from tests.e2e.kernels import Bundle, sign_again, write_tar
from tests.places import PROGRAMS

NAMES = ["a", "b", "c", "d"]


def write_notes(fleet, names):
    for name in names:
        fleet.shell(name, f"echo note of {name} >/root/note")


def assert_on(fleet, names, bundle):
    for name in names:
        assert fleet.shell(name, "uname -r; cat /root/note") == f"{bundle.release}\nnote of {name}\n"


def add_advisory(fleet, folder, fixed_in):
    year = folder / "feed/cve/published/2026"
    year.mkdir(parents=True)
    (year / "CVE-2026-1000.dyad").write_text(f"5.10:{'a' * 40}:{fixed_in}:{'b' * 40}\n")
    (year / "CVE-2026-1000.json").write_text(json.dumps(
        {"containers": {"cna": {"title": "a bug", "affected": [{"programFiles": ["kernel/fork.c"]}]}}}))
    (folder / "dates").write_text(f"{fixed_in}\t2026-01-02\n")
    fleet.refit("feed", "add", "cna", folder / "feed")
    fleet.refit("feed", "add", "dates", folder / "dates")


@pytest.mark.lab
def test_a_fix_reaches_every_sandbox_and_the_time_is_measured(fleet, kernels, folder):
    fleet.add_agent()
    fleet.add_agent()
    fleet.create(*NAMES)
    write_notes(fleet, NAMES)
    assert_on(fleet, NAMES, kernels.old)
    assert [node["sandboxes"] for node in fleet.get("/v1/nodes")["nodes"]] == [2, 2]

    fleet.refit("kernel", "publish", kernels.new)
    assert_on(fleet, NAMES[:1], kernels.old)
    fleet.refit("rollout", "start", kernels.new.version, "--soak=1s", "--watch")

    assert_on(fleet, NAMES, kernels.new)
    assert fleet.get("/v1/coverage")["kernels"][0]["percent"] == 100

    # The advisory comes after the rollout, and still gets its true past.
    add_advisory(fleet, folder, kernels.new.version)
    rollout = fleet.get("/v1/rollouts/latest")
    [cve] = fleet.get("/v1/latency?rollout=latest")["cves"]
    times = [cve["upstream"]["time"], cve["built"]["time"], cve["published"]["time"], rollout["started"],
             *(milestone["time"] for milestone in cve["coverage"].values()), rollout["ended"]]
    assert times[0] == "2026-01-02T00:00:00Z"
    assert [time[:19] for time in times] == sorted(time[:19] for time in times)
    assert "CVE-2026-1000" in fleet.refit("latency").stdout
    assert "100%" in fleet.refit("coverage", "CVE-2026-1000").stdout

    assert fleet.roll_out(kernels.old, waves="100%", allow_reopen=True)["state"] == "done"
    reopened = fleet.get("/v1/coverage/CVE-2026-1000")
    assert (reopened["percent"], reopened["coverage"]["p100"]["time"]) == (0, None)


def test_a_rollout_survives_a_kill_of_each_daemon_at_each_step(fleet, kernels):
    agent = fleet.add_agent()
    fleet.create(*NAMES)
    write_notes(fleet, NAMES)

    def kill_unprivileged_half():
        os.kill(agent.unprivileged_half(), signal.SIGKILL)
        agent.process.wait(60)
        agent.start()

    def await_step(step):
        seen = agent.log().count(step)

        def has_come():
            assert not fleet.shared_disks()
            return agent.log().count(step) > seen

        until(has_come)

    fleet.start_rollout(kernels.new, waves="1,2,3", cold=True)
    for step, kill in [("is prebooting", agent.restart), ("is draining", fleet.coordinator.restart),
                       ("is stopping", kill_unprivileged_half), ("is starting", agent.restart),
                       ("is running on", fleet.coordinator.restart)]:
        await_step(step)
        kill()

    assert fleet.await_rollout()["state"] == "done"
    assert_on(fleet, NAMES, kernels.new)
    assert len(agent.vms()) == len(NAMES)


def test_a_kernel_that_cannot_boot_interrupts_nobody(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", "b")
    boots = [fleet.boot_id(name) for name in "ab"]

    rollout = fleet.roll_out(kernels.panics)

    assert (rollout["state"], rollout["moved"]) == ("rolled-back", 0)
    assert "panic" in rollout["rollback_cause"]
    assert [fleet.boot_id(name) for name in "ab"] == boots
    fleet.refit("rollout", "watch", status=1)


def test_a_kernel_that_cannot_mount_the_disk_gives_way_to_the_old_one(fleet, kernels):
    fleet.add_agent()
    fleet.create("a")
    write_notes(fleet, "a")

    assert fleet.roll_out(kernels.cannot_mount)["state"] == "rolled-back"

    assert fleet.await_state("a", "running")["kernel"]["digest"] == kernels.old.digest
    assert_on(fleet, "a", kernels.old)


def test_a_full_node_stops_first_but_only_for_a_kernel_that_has_booted_there(fleet, kernels):
    agent = fleet.add_agent(memory="256M")
    fleet.create("a", "b")
    write_notes(fleet, "a")

    boots = [fleet.boot_id(name) for name in "ab"]
    assert fleet.roll_out(kernels.panics)["state"] != "done"
    assert [fleet.boot_id(name) for name in "ab"] == boots

    assert fleet.roll_out(kernels.new)["state"] == "done"
    assert_on(fleet, "a", kernels.new)
    assert re.search("sandbox a is stopping.*sandbox a is prebooting", agent.log(), re.DOTALL)


def unsigned(kernels, path):
    write_tar(path, {name: data for name, data in kernels.new.files().items() if not name.endswith(".minisig")})


def altered(kernels, path):
    files = kernels.new.files()
    write_tar(path, files | {"vmlinux": files["vmlinux"][:-1] + b"x"})


def truncated(kernels, path):
    path.write_bytes(kernels.new.path.read_bytes()[:-100_000])


def another_kernel(kernels, path):
    path.write_bytes(kernels.panics.path.read_bytes())


def for_arm(kernels, path):
    files = kernels.new.files()
    sign_again(files | {"vmlinux": files["vmlinux"][:18] + b"\xb7\0" + files["vmlinux"][20:]}, kernels.key, path)


def by_a_stranger(kernels, path):
    key = path.with_suffix(".key")
    subprocess.run([PROGRAMS / "refit", "kernel", "keygen", path.with_suffix("")], check=True, capture_output=True)
    sign_again(kernels.new.files(), key, path)


FORGERIES = [(unsigned, "sign"), (altered, "vmlinux"), (truncated, "[Tt]runcated|cut short"),
             (another_kernel, "kernel .* was sent instead"), (for_arm, "x86_64"), (by_a_stranger, "trusted")]


@pytest.mark.parametrize("forge, cause", FORGERIES)
def test_an_agent_refuses_a_bad_bundle_and_keeps_what_it_had(fleet, kernels, folder, forge, cause):
    """The coordinator's own copy is replaced, as by someone who has taken it over."""
    fleet.add_agent()
    fleet.create("a")
    boot = fleet.boot_id("a")

    forged = folder / "forged.bundle"
    forge(kernels, forged)
    digest = kernels.new.digest if forge in (unsigned, truncated, another_kernel) else Bundle(forged).digest
    fleet.refit("kernel", "publish", kernels.new)
    fleet.coordinator.replace_kernel(kernels.new.digest, digest, forged)

    fleet.refit("rollout", "start", digest, "--watch", status=1)

    rollout = fleet.get("/v1/rollouts/latest")
    assert rollout["state"] == "halted" and re.search(cause, rollout["detail"]), rollout["detail"]
    assert fleet.boot_id("a") == boot
