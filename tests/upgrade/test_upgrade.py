"""A fleet that the released programs made is upgraded under its users: first the coordinator, and then each node."""
import contextlib
import os
import pathlib
import shutil

import pytest

from tests.e2e.brokered import PLAIN_CURL, PRICE, KeyedSandbox, brokering_fleet
from tests.e2e.harness import Coordinator, Daemon, refit, until
from tests.e2e.kernels import Bundle
from tests.e2e.past import day, give_past
from tests.e2e.provider import fingerprint
from tests.e2e.records import Repository
from tests.places import PROGRAMS

RECORDS = ["tokens", "kernels", "channels", "images", "policies", "secrets", "sandboxes", "traffic", "alarms", "events?after=0",
           "rollouts", "incidents", "incidents/1", "rotations", "containments", "feeds", "cves/CVE-2026-1000",
           "cves/CVE-2026-1001", "cves/CVE-2026-2000"]

# These follow the clock, or what runs at the moment.
LIVE_KEYS = {"age_seconds", "busy", "oldest_open_seconds"}


@pytest.fixture
def release():
    return pathlib.Path(os.environ["REFIT_TEST_RELEASE"])


@contextlib.contextmanager
def released(release):
    """Daemons run the released programs, until their own `programs` is set."""
    Daemon.programs = release
    try:
        yield
    finally:
        Daemon.programs = PROGRAMS


def upgrade(daemon):
    daemon.programs = PROGRAMS
    daemon.restart()


def differences(old, new, path=""):
    """A later release may add keys and rows at the end, and must keep all else."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old.keys() - LIVE_KEYS
                for found in differences(old[key], new.get(key, "absent"), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) <= len(new):
        return [found for index, item in enumerate(old) for found in differences(item, new[index], f"{path}[{index}]")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def read_all(coordinator, paths):
    """CHANGELOG.md: sandboxes are listed by their full names."""
    replies = {path: coordinator.get(f"/v1/{path}") for path in paths}
    if "sandboxes" in replies:
        replies["sandboxes"]["sandboxes"].sort(key=lambda sandbox: sandbox["id"])
    return replies


def live_a_while(fleet):
    """Returns a sandbox that has a secret and has spent some of its budget."""
    records = Repository(fleet.folder / "records")
    records.add("CVE-2026-1000", f"5.10:{fleet.kernels.new.version}")
    records.add("CVE-2026-1001")
    fleet.refit("feed", "add", "cna", records)
    fleet.coordinator.call("POST", "/v1/cves/CVE-2026-1001/decisions", {"verdict": "not-built", "reason": "it needs a modem"})
    fleet.refit("cve", "add", "CVE-2026-2000", "--priority=routine")
    fleet.runner = fleet.refit("token", "create", "platform", "--role=runner").stdout.strip()

    fleet.add_agent(**fleet.settings)
    guest = KeyedSandbox(fleet, f"--price={PRICE}", budget={"money": 10, "requests": 4}, labels={"team": "a"})
    fleet.create("other", "stopped", "suspect")
    for name in ["used", "unused"]:
        fleet.coordinator.call("PUT", f"/v1/policies/{name}", {"allow": [f"{name}.example.com"]})
    fleet.refit("sandbox", "create", "theirs", "--policy=used", "--memory=128M", "--disk=32M", token=fleet.runner)
    for name in ["other", "stopped"]:
        fleet.shell(name, f"echo note of {name} > /root/note")
    assert fleet.roll_out(fleet.kernels.new)["state"] == "done"

    fleet.refit("sandbox", "stop", "stopped")
    fleet.refit("incident", "quarantine", "suspect", "--reason", "odd traffic")
    guest.key = fleet.provider.mint()
    fleet.refit("secret", "rotate", guest.name, input=guest.key)
    guest.curl("/v1/messages", """-d '{"model": "model-1", "max_tokens": 50}'""")
    guest.shell(f"{PLAIN_CURL} https://denied.example.org", status=None)
    until(lambda: guest.spent()["money"] > 0)
    until(lambda: fleet.get("/v1/traffic?outcome=denied")["decisions"])
    return guest


def await_nodes(fleet):
    until(lambda: {node["state"] for node in fleet.get("/v1/nodes")["nodes"]} == {"online"})


@pytest.mark.parametrize("on_postgresql", [False, True], ids=["sqlite", "postgresql"])
def test_no_sandbox_stops_and_no_record_changes(release, debian, postgresql, folder, on_postgresql):
    def database():
        return {"database": postgresql.create_database()} if on_postgresql else {}

    with released(release), brokering_fleet(debian, **database()) as fleet:
        guest = live_a_while(fleet)
        boots = {name: fleet.boot_id(name) for name in [guest.name, "other"]}
        vms = [agent.vms() for agent in fleet.agents]
        end = fleet.get("/v1/coverage")["to"]
        paths = [*RECORDS, f"latency?to={end}", f"coverage?to={end}", f"coverage/CVE-2026-1000?to={end}"]
        fleet.refit("backup", folder / "backup")
        before, audit = read_all(fleet.coordinator, paths), fleet.get("/v1/audit")["entries"]

        def changes():
            # CHANGELOG.md: with no catalogue of exploited CVEs, their count is not known.
            return [change for change in differences(before, read_all(fleet.coordinator, paths))
                    if not (".by_priority[0]." in change and change.endswith("became None"))]

        for daemon in [fleet.coordinator, *fleet.agents]:
            upgrade(daemon)

            # Only a command shows that the node is back. Until then the coordinator may tell of its last connection.
            until(lambda: fleet.refit("sandbox", "exec", guest.name, "true", status=None).returncode == 0)
            await_nodes(fleet)
            guest.await_key()

            assert changes() == []
            assert {name: fleet.boot_id(name) for name in boots} == boots and [agent.vms() for agent in fleet.agents] == vms

        assert fleet.get("/v1/audit")["entries"][:len(audit)] == audit
        fleet.refit("audit", "verify")
        tenant = fleet.get("/v1/tenants/platform", token=fleet.runner)
        assert (tenant["policies"], tenant["images"], tenant["used"]["sandboxes"]) == (["default", "used"], ["default"], 1)
        assert fleet.shell("theirs", "hostname", token=fleet.runner) == fleet.shell("theirs", "hostname") == "theirs\n"
        assert fleet.get("/v1/coverage", token=fleet.runner)["total"] == 1
        assert fleet.refit("sandbox", "exec", "other", "cat", "/root/note", programs=release).stdout == "note of other\n"

        # One of its four requests went before the upgrade.
        replies = [guest.curl("/v1/messages", """-d '{"model": "model-1", "max_tokens": 50}'""") for _ in range(4)]
        assert ["refit_budget" in reply for reply in replies] == [False, False, False, True]
        assert fingerprint(guest.sent()[-1]["key"]) == fingerprint(guest.key)

        fleet.refit("sandbox", "start", "stopped")
        assert fleet.shell("stopped", "uname -r; cat /root/note") == f"{fleet.kernels.new.release}\nnote of stopped\n"
        fleet.refit("incident", "release", "suspect")
        fleet.refit("rollout", "start", "--vmm", "--soak=0", "--watch")
        assert fleet.shell("other", "cat /root/note") == "note of other\n" and fleet.boot_id("other") != boots["other"]

    fresh = Coordinator(folder / "fresh", like=fleet.coordinator, **database())
    fresh.command("--restore", folder / "backup")
    fresh.start()
    try:
        stored = [path for path in RECORDS if path not in ("sandboxes", "secrets")]
        assert differences({path: before[path] for path in stored}, read_all(fresh, stored)) == []
        assert differences(*({row["name"]: row["spent"] for row in listed["sandboxes"]}
                             for listed in (before["sandboxes"], fresh.get("/v1/sandboxes")))) == []
        assert fresh.get(f"/v1/secrets/{guest.name}")["state"] == "active"
    finally:
        fresh.kill()


def test_forty_days_of_history_give_the_same_figures(release, kernels, folder):
    paths = [f"{route}?to={day(end)}" for end in (11, 13, 35)
             for route in ["latency", "coverage", *(f"coverage/CVE-2025-100{number}" for number in range(1, 8))]]
    (folder / "kev.txt").write_text("CVE-2025-1002\n")

    with released(release):
        coordinator = Coordinator(folder / "coordinator")
        coordinator.start()
        try:
            give_past(coordinator, kernels, folder)
            coordinator.refit("feed", "add", "kev", folder / "kev.txt", "--kind", "exploited")
            before = read_all(coordinator, paths)

            upgrade(coordinator)

            assert differences(before, read_all(coordinator, paths)) == []
        finally:
            coordinator.kill()


@pytest.fixture
def released_kernel(release):
    """Built and signed by the released programs, and kept beside them."""
    kept = release.parent / "kernel"
    if not (kept / "old.bundle").exists():
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir()
        refit("kernel", "keygen", "signing", cwd=kept, programs=release)
        refit("kernel", "build", os.environ["REFIT_TEST_SOURCE"], "--key=signing.key", "--output=old.bundle", cwd=kept,
              programs=release, timeout=3600)
    return kept


def test_a_bundle_and_a_key_that_the_release_made_still_work(released_kernel, fleet, folder):
    bundle, records = Bundle(released_kernel / "old.bundle"), Repository(folder / "records")
    records.add("CVE-2026-1000")
    records.add("CVE-2026-1001", files=["fs/ntfs/mft.c"])
    fleet.refit("feed", "add", "cna", records)
    fleet.add_agent(trusted_keys=[fleet.kernels.public_key, str(released_kernel / "signing.pub")])

    refit("kernel", "verify", bundle, "--key", released_kernel / "signing.pub")
    fleet.refit("kernel", "publish", bundle)
    fleet.refit("channel", "create", "released", "--kernel", bundle.digest)
    fleet.create("a", channel="released")

    assert fleet.sandbox("a")["kernel"]["digest"] == bundle.digest and fleet.shell("a", "uname -r") == f"{bundle.release}\n"
    for cve, verdict in [("CVE-2026-1000", "affected"), ("CVE-2026-1001", "not-built")]:
        assert {row["verdict"] for row in fleet.get(f"/v1/cves/{cve}")["kernels"]} == {verdict}

    # It goes cold once, and is carried from then on.
    assert "cannot save processes" in fleet.refit("sandbox", "pause", "a", status=1).stderr
    rollouts = [fleet.roll_out(kernel, channel="released", allow_reopen=True)
                for kernel in (fleet.kernels.old, fleet.kernels.new)]
    assert [(rollout["went_cold"], rollout["carried"]) for rollout in rollouts] == [(1, 0), (0, 1)]

    fleet.refit("kernel", "revoke", bundle.digest, "--key", released_kernel / "signing.key")
    until(lambda: any(fleet.agents[0].state.glob("agent/revoked/*")))
