"""Rollbacks, revocations, and the deadline for a CVE."""
import contextlib
import sqlite3

import pytest

from tests.e2e.harness import Coordinator, refit, run, until
from tests.e2e.kernels import sign_again
from tests.e2e.outside import SERVER, Outside
from tests.e2e.records import Repository, commit
from tests.e2e.test_rollout import assert_on, write_notes


def alarms(fleet):
    return {alarm["kind"]: alarm for alarm in fleet.json("alarms")["alarms"]}


def test_a_kernel_that_fails_health_is_rolled_back_with_the_data_whole(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", "b", "c", health=["sh", "-c", f"test $(uname -r) = {kernels.old.release}"])
    write_notes(fleet, "abc")
    until(lambda: all(fleet.sandbox(name)["health"] == "healthy" for name in "abc"))
    boots = {name: fleet.boot_id(name) for name in "abc"}
    fleet.refit("kernel", "publish", kernels.new)

    result = fleet.refit("rollout", "start", kernels.new.digest, "--health-timeout=4s", "--watch", status=1)

    assert "was rolled back" in result.stderr and "health probe" in result.stderr
    assert_on(fleet, "abc", kernels.old)
    assert sum(fleet.boot_id(name) == boot for name, boot in boots.items()) == 1
    assert "goes back to Linux" in alarms(fleet)["rolled-back"]["detail"]
    assert "--retry" in fleet.refit("rollout", "start", kernels.new.digest, status=1).stderr


def test_a_crash_in_the_soak_is_rolled_back(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", command=["sh", "-c", f"test $(uname -r) = {kernels.old.release} || {{ sleep 2; reboot -f; }}"])
    write_notes(fleet, "a")

    rollout = fleet.roll_out(kernels.new, soak_seconds=3600, cold=True)

    assert rollout["state"] == "rolled-back" and "sandbox a crashed" in rollout["rollback_cause"]
    assert_on(fleet, "a", kernels.old)


def test_a_rollout_is_paused_resumed_and_rolled_back_by_hand(fleet, kernels):
    fleet.add_agent()
    fleet.create("a", "b")
    write_notes(fleet, "ab")
    fleet.start_rollout(kernels.new, waves="1", soak_seconds=3600)

    until(lambda: fleet.get("/v1/rollouts/latest")["state"] == "moving")
    fleet.refit("rollout", "pause")
    until(lambda: fleet.get("/v1/rollouts/latest")["moved"] == 1)
    fleet.coordinator.restart()
    assert "paused" in fleet.refit("rollout", "status").stdout
    fleet.refit("rollout", "resume")
    until(lambda: "soaking until" in fleet.refit("rollout", "status").stdout)

    assert "is rolled back" in fleet.refit("rollout", "rollback", "--watch").stdout
    assert_on(fleet, "ab", kernels.old)


def test_only_an_order_that_says_so_takes_a_sandbox_back_to_an_older_kernel(fleet, kernels):
    fleet.add_agent()
    fleet.create("a")
    write_notes(fleet, "a")
    fleet.refit("channel", "create", "legacy", "--kernel", kernels.old.digest)
    fleet.start_rollout(kernels.new, soak_seconds=3600)
    until(lambda: fleet.get("/v1/rollouts/latest")["moved"] == 1)
    fleet.refit("rollout", "abort")

    fleet.refit("incident", "quarantine", "a")
    fleet.refit("incident", "release", "a")

    assert_on(fleet, "a", kernels.new)
    assert "--allow-reopen" in fleet.refit("sandbox", "update", "a", "--channel=legacy", status=1).stderr
    fleet.refit("sandbox", "update", "a", "--channel=legacy", "--allow-reopen")
    assert_on(fleet, "a", kernels.old)


def test_one_owners_failing_probes_undo_no_fix_for_another(fleet, kernels):
    fleet.add_agent()
    careless, careful = (fleet.refit("token", "create", name, "--role=runner").stdout.strip() for name in ["one", "two"])
    for name, token, probe in [("a", careless, "test -e /run/started"), ("b", careless, "test -e /run/started"),
                               ("c", careful, "true")]:
        fleet.refit("sandbox", "create", name, "--memory=128M", "--disk=32M", "--health", probe, token=token)
        fleet.shell(name, "touch /run/started")
    write_notes(fleet, "c")
    until(lambda: all(fleet.sandbox(name)["health"] == "healthy" for name in "abc"))

    rollout = fleet.roll_out(kernels.new, health_timeout_seconds=4, cold=True)

    assert (rollout["state"], rollout["failures"]) == ("done", 2)
    assert_on(fleet, "c", kernels.new)
    assert [event["kind"] for event in fleet.get("/v1/events?after=0", token=careful)["events"]].count("rebooted") == 1


def test_a_revoked_kernel_never_boots_again_whatever_the_coordinator_says(fleet, kernels):
    agent = fleet.add_agent()
    fleet.create("a", "b")
    fleet.refit("sandbox", "stop", "b")
    boot = fleet.boot_id("a")

    revoked = fleet.json("kernel", "revoke", kernels.old.version, "--key", kernels.key, "--reason=it eats disks")

    assert revoked["sandbox_count"] == 1 and "sandboxes" not in revoked
    assert [sandbox["name"] for sandbox in fleet.json("sandbox", "list", "--may-run", kernels.old.digest)["sandboxes"]] == ["a"]
    for command in [("sandbox", "start", "b"), ("sandbox", "reboot", "a"), ("sandbox", "create", "c"),
                    ("rollout", "start", kernels.old.digest), ("channel", "create", "x", "--kernel", kernels.old.digest)]:
        assert "revoked" in fleet.refit(*command, status=1).stderr

    until(lambda: "is revoked" in agent.log())
    fleet.coordinator.kill()
    with contextlib.closing(sqlite3.connect(fleet.coordinator.state / "refit.db")) as database, database:
        database.execute("DELETE FROM revocations")
    fleet.coordinator.start()
    agent.restart()

    assert "revoked" in fleet.refit("sandbox", "start", "b", status=1).stderr
    assert "revoked" in fleet.refit("sandbox", "reboot", "a", status=1).stderr
    assert fleet.boot_id("a") == boot
    assert fleet.roll_out(kernels.new)["state"] == "done"


def test_a_node_keeps_no_revocation_that_a_stranger_signed(fleet, kernels, folder):
    agent = fleet.add_agent()
    refit("kernel", "keygen", folder / "stranger")

    fleet.refit("kernel", "revoke", kernels.old.digest, "--key", folder / "stranger.key")

    until(lambda: "cannot keep the revocation" in fleet.refit("node", "list").stdout)
    assert not any(agent.state.glob("agent/revoked/*"))


def add_feed(coordinator, folder, kernels):
    feed = Repository(folder / "feed")
    feed.add("CVE-2026-1000", f"5.10:{kernels.new.version}", title="a use-after-free")
    feed.add("CVE-2026-1001", "5.10:6.1.1")
    coordinator.refit("feed", "add", "cna", folder / "feed")


def test_a_plan_shows_what_changes_and_undoing_a_fix_needs_a_flag(stocked, kernels, folder):
    stocked.refit("kernel", "publish", kernels.new)
    assert "unknown" in stocked.refit("rollout", "plan", kernels.new.digest).stderr
    add_feed(stocked, folder, kernels)

    assert "closes 1 CVE" in stocked.refit("rollout", "plan", kernels.new.digest).stdout
    assert stocked.get("/v1/rollouts")["rollouts"] == []
    stocked.refit("rollout", "start", kernels.new.digest, "--watch")

    plan = stocked.json("rollout", "plan", kernels.old.digest)
    assert [cve["id"] for cve in plan["opens"]] == ["CVE-2026-1000"] and "--allow-reopen" in plan["refusal"]
    assert "CVE-2026-1000" in stocked.refit("rollout", "start", kernels.old.digest, status=1).stderr
    stocked.refit("feed", "rm", "cna")
    assert "--allow-reopen" in stocked.refit("rollout", "start", kernels.old.digest, status=1).stderr
    stocked.refit("rollout", "start", kernels.old.digest, "--allow-reopen")


def test_past_its_deadline_a_cve_alerts_and_contains_each_sandbox_until_it_is_patched(fleet, kernels, folder):
    def reach(name):
        return fleet.shell(name, r"""for host in a b c; do
            { printf "GET / HTTP/1.0\r\nHost: $host.example.com\r\n\r\n"; sleep 0.3; } | nc $host.example.com 80 |
                grep -q "200 OK" && printf $host; done; true""")

    fleet.coordinator.configure(deadlines={"escalation": "1s"}, deadline_policy="lockdown")
    fleet.coordinator.restart()
    fleet.coordinator.call("PUT", "/v1/policies/default", {"allow": ["a.example.com", "b.example.com"]})
    fleet.coordinator.call("PUT", "/v1/policies/lockdown", {"allow": ["b.example.com", "c.example.com"]})
    with Outside(folder / "outside"):
        fleet.add_agent(resolvers=[SERVER])
        fleet.create("one", "two")
        assert reach("one") == "ab"

        add_feed(fleet.coordinator, folder, kernels)
        until(lambda: reach("one") == reach("two") == "b")
        assert "CVE-2026-1000" in alarms(fleet)["deadline-missed"]["detail"]
        fleet.coordinator.restart()
        assert fleet.sandbox("one")["contained_for"] == "CVE-2026-1000"

        fleet.start_rollout(kernels.new, waves="1", soak_seconds=3600)
        until(lambda: fleet.get("/v1/rollouts/latest")["moved"] == 1)
        until(lambda: {reach("one"), reach("two")} == {"ab", "b"})
        assert alarms(fleet)["deadline-missed"]["count"] == 1

        fleet.refit("cve", "add", "CVE-2026-2000", "--priority=routine")
        assert "2 sandboxes are contained" in fleet.refit("cve", "contain", "cve-2026-2000").stdout
        until(lambda: reach("one") == reach("two") == "b")
        assert fleet.json("cve", "contain", "CVE-2026-2000", "--undo") == {"containments": [], "sandboxes": 1}

        # Losing the advisories patches nothing.
        fleet.refit("feed", "rm", "cna")
        fleet.refit("cve", "contain", "CVE-2026-2000")
        assert fleet.json("cve", "contain", "CVE-2026-2000", "--undo")["sandboxes"] == 1


def test_losing_the_list_of_exploited_cves_lifts_no_containment(fleet, kernels, folder):
    def contained_for():
        return fleet.sandbox("a")["contained_for"]

    fleet.coordinator.configure(deadlines={"exploited": "1s"}, deadline_policy="lockdown")
    fleet.coordinator.restart()
    fleet.coordinator.call("PUT", "/v1/policies/lockdown", {"allow": []})
    fleet.add_agent()
    fleet.create("a")
    add_feed(fleet.coordinator, folder, kernels)
    assert b"\nrefit_exploited_known 0\n" in fleet.get("/metrics")
    (folder / "list.txt").write_text("CVE-2026-1000\n")
    fleet.refit("feed", "add", "ours", folder / "list.txt", "--kind=exploited")
    until(lambda: contained_for() == "CVE-2026-1000")
    assert b"\nrefit_exploited_known 1\n" in fleet.get("/metrics")

    fleet.refit("feed", "rm", "ours")

    # Lifting an order waits for a review of every deadline.
    fleet.refit("cve", "contain", "CVE-2026-1001")
    assert fleet.json("cve", "contain", "CVE-2026-1001", "--undo")["sandboxes"] == 1
    fleet.refit("cve", "decide", "CVE-2026-1000", "--priority=routine", "--reason=it is not exploited")
    until(lambda: not contained_for())


@pytest.mark.parametrize("setting, words", [
    ({"deadlines": {"urgent": "1h"}}, "escalation: 72h"),
    ({"deadlines": {"escalation": "72"}}, "escalation: 72h"),
    ({"maintenance_windows": ["02:00-03:00 Europe/Atlantis"]}, "no time zone"),
])
def test_a_bad_deadline_or_window_stops_the_coordinator(folder, setting, words):
    coordinator = Coordinator(folder / "coordinator")
    coordinator.configure(**setting)

    assert words in run("refit-coordinator", "--config", coordinator.config, status=2).stderr


def test_a_release_that_deletes_code_which_was_never_built_undoes_no_fix(stocked, kernels, folder):
    records, files = Repository(folder / "records"), kernels.new.files()
    records.add("CVE-2026-1000", files=["fs/ntfs/mft.c"])
    stocked.refit("feed", "add", "cna", records)
    files["tree.txt"] = b"".join(line for line in files["tree.txt"].splitlines(True) if not line.startswith(b"fs/ntfs/"))
    bundle = sign_again(files, kernels.key, folder / "pruned.bundle")
    stocked.refit("kernel", "publish", bundle)

    plan = stocked.json("rollout", "plan", bundle.digest)

    assert plan["opens"] == [] and plan["refusal"] is None


def test_a_fix_that_upstream_reverted_holds_up_no_update(stocked, kernels, folder):
    records = Repository(folder / "records")
    records.add("CVE-2026-1000", "5.10:6.1.150")
    stocked.refit("feed", "add", "cna", records)
    revert = f"reverts {commit('CVE-2026-10006.1.150')} {kernels.new.version}\n"
    bundle = sign_again(kernels.new.files() | {"fixes.txt": revert.encode()}, kernels.key, folder / "reverted.bundle")
    stocked.refit("kernel", "publish", bundle)

    plan = stocked.json("rollout", "plan", bundle.digest)

    assert [cve["id"] for cve in plan["opens"]] == ["CVE-2026-1000"] and plan["refusal"] is None
