"""Backups, and a coordinator that knows less than its nodes do."""
import contextlib
import json
import sqlite3
import subprocess

import pytest

from tests.e2e.conftest import check_log
from tests.e2e.fleet import Fleet
from tests.e2e.harness import Coordinator, until
from tests.e2e.played import come_online


@contextlib.contextmanager
def restored(old, backup, **settings):
    fresh = Coordinator(old.folder.parent / "fresh", like=old, **settings)
    fresh.report = json.loads(fresh.command("--restore", backup, "--json").stdout)
    fresh.start()
    try:
        yield fresh
    finally:
        fresh.kill()
    check_log(fresh)


@pytest.mark.parametrize("on_postgresql", [False, True], ids=["sqlite", "postgresql"])
def test_a_backup_restores_on_a_fresh_host_with_its_keys_bundles_and_images(folder, postgresql, kernels, image,
                                                                            on_postgresql):
    def database():
        return {"database": postgresql.create_database()} if on_postgresql else {}

    old, backup = Coordinator(folder / "old", **database()), folder / "backup.tar.zst"
    paths = ["/v1/kernels", "/v1/images", "/v1/tokens", "/v1/secrets", "/v1/channels"]
    old.start()
    try:
        old.refit("image", "import", image)
        old.refit("kernel", "publish", kernels.old)
        old.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
        before = [old.get(path) for path in paths]
        assert old.json("backup", backup)["size"] == backup.stat().st_size and backup.stat().st_mode & 0o077 == 0
        assert not any((old.state / "uploads").iterdir())
    finally:
        old.kill()
    check_log(old)

    with restored(old, backup, **database()) as fresh:
        assert [fresh.get(path) for path in paths] == before
        assert fresh.get(f"/v1/kernels/{kernels.old.digest}/bundle") == kernels.old.path.read_bytes()
        assert next((fresh.state / "images").iterdir()).read_bytes() == image.read_bytes()
        assert [entry["action"] for entry in fresh.get("/v1/audit")["entries"]][-2:] == ["GET /v1/backup", "restore"]
        fresh.refit("audit", "verify")
    assert "holds a fleet already" in fresh.command("--restore", backup, status=1).stderr


def test_an_older_backup_adopts_what_it_does_not_know_and_takes_nothing_back(fleet, kernels, folder):
    old, agent = fleet.coordinator, fleet.add_agent()
    (folder / "web.yaml").write_text("name: web\nallow: [api.example.com]\n")
    fleet.refit("policy", "apply", folder / "web.yaml")
    fleet.create("moved", "stopped", "brief")
    fleet.refit("sandbox", "update", "brief", "--ttl", "10m")
    fleet.refit("backup", folder / "backup")

    assert fleet.roll_out(kernels.new)["state"] == "done"
    fleet.refit("sandbox", "stop", "stopped")
    fleet.create("newer", policy="web")
    fleet.shell("newer", "echo kept > /note")
    boots, expiry = {name: fleet.boot_id(name) for name in ("moved", "newer")}, fleet.sandbox("brief")["expires"]
    old.kill()

    with restored(old, folder / "backup") as fresh:
        after = Fleet(folder, fresh, kernels)
        agent.configure(coordinator=[fresh.url, old.url])
        agent.restart()
        until(lambda: fresh.get("/v1/alarms?kind=unknown-kernel")["alarms"])
        fresh.refit("kernel", "publish", kernels.new)

        until(lambda: fresh.request("GET", "/v1/sandboxes/newer")[0] == 200)
        for name, boot in boots.items():
            until(lambda: (after.sandbox(name)["kernel"] or {}).get("digest") == kernels.new.digest)
            assert after.boot_id(name) == boot
        assert (after.sandbox("newer")["policy"], after.shell("newer", "cat /note")) == ("web", "kept\n")
        assert after.sandbox("brief")["expires"] > expiry

        after.await_state("stopped", "stopped")
        assert after.roll_out(kernels.new)["state"] == "done" and after.boot_id("moved") == boots["moved"]
        fresh.refit("sandbox", "start", "stopped")
        fresh.refit("sandbox", "rm", "newer")
        assert len(list((agent.state / "agent/disks").iterdir())) == 3


def test_a_restore_undoes_no_fix_widens_nothing_and_runs_nothing_again(fleet, kernels, folder):
    old, agent = fleet.coordinator, fleet.add_agent()
    old.call("PUT", "/v1/policies/default", {"allow": ["a.example.com", "b.example.com"]})
    fleet.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    fleet.refit("kernel", "publish", kernels.new)
    fleet.create("kept", "removed", "suspect", secrets=["model"], budget={"requests": 100})
    fleet.refit("backup", folder / "backup")

    assert fleet.roll_out(kernels.new)["state"] == "done"
    old.call("PUT", "/v1/policies/default", {"allow": ["b.example.com"]})
    fleet.refit("sandbox", "update", "kept", "--budget", "requests=5")
    fleet.create("newer", secrets=["model"], budget={"requests": 7})
    fleet.refit("secret", "revoke", "model")
    fleet.refit("incident", "quarantine", "suspect")
    fleet.refit("sandbox", "rm", "removed")
    vms = agent.vms()
    old.kill()

    with restored(old, folder / "backup") as fresh:
        after = Fleet(folder, fresh, kernels)
        assert "from a backup" in fresh.refit("sandbox", "reboot", "kept", status=1).stderr
        agent.configure(coordinator=fresh.url)
        agent.restart()

        after.await_state("removed", "stopped")
        after.await_state("suspect", "frozen")
        until(lambda: fresh.request("GET", "/v1/sandboxes/newer")[0] == 200)
        assert agent.vms() == vms
        assert [after.sandbox(name)["budget"]["requests"] for name in ("kept", "newer")] == [5, 7]
        assert "a.example.com" not in fresh.refit("policy", "show", "default").stdout
        assert fresh.get("/v1/secrets/model")["state"] == "revoked"
        assert {alarm["subject"].split(",")[0] for alarm in fresh.get("/v1/alarms?kind=backup-outdated")["alarms"]} == {
            "channel stable", "policy default", "secret model", "sandbox removed"}

        assert "rollout start" in fresh.refit("sandbox", "create", "next", status=1).stderr
        fresh.refit("sandbox", "reboot", "kept")
        assert after.shell("kept", "uname -r").strip() == kernels.new.release
        assert after.roll_out(kernels.new)["state"] == "done"
        after.create("next")
        assert after.sandbox("next")["kernel"]["digest"] == kernels.new.digest


def test_a_node_whose_keys_are_newer_than_the_backup_returns_as_the_docs_say(fleet, kernels, folder):
    old, agent = fleet.coordinator, fleet.add_agent()
    fleet.create("one")
    boot = fleet.boot_id("one")
    fleet.refit("backup", folder / "backup")
    fleet.refit("incident", "rotate", "--only", "certificate", "--only", "node-keys")
    old.kill()

    with restored(old, folder / "backup") as fresh:
        until(lambda: fresh.get("/v1/nodes/node-1")["state"] == "silent")
        fresh.refit("node", "retire", "node-1")
        (agent.folder / "join-token").write_text(fresh.refit("node", "token").stdout)
        agent.configure(coordinator=fresh.url)
        agent.restart()

        until(lambda: fresh.request("GET", "/v1/sandboxes/one")[0] == 200)
        assert Fleet(folder, fresh, kernels).boot_id("one") == boot


def repack(backup, change):
    tree, target = backup.parent / "tree", backup.parent / "changed.tar"
    subprocess.run(["rm", "-rf", tree], check=True)
    tree.mkdir()
    subprocess.run(["tar", "-C", tree, "--zstd", "-xf", backup], check=True)
    change(tree)
    subprocess.run(["tar", "-C", tree, "-cf", target, "."], check=True)
    return target


def test_a_damaged_backup_restores_nothing(stocked, folder, kernels):
    backup, fresh = folder / "backup", Coordinator(folder / "fresh", like=stocked)
    stocked.refit("backup", backup)
    (folder / "short").write_bytes(backup.read_bytes()[:-4000])

    assert "cut short" in fresh.command("--restore", folder / "short", status=2).stderr
    assert "not a whole backup" in fresh.command("--restore", kernels.old, status=2).stderr
    flipped = repack(backup, lambda tree: (tree / "kernels" / kernels.old.digest).write_text("other"))
    assert "is missing or damaged" in fresh.command("--restore", flipped, status=2).stderr
    newer = repack(backup, lambda tree: (tree / "backup.json").write_text('{"format": 2, "version": "9.0"}'))
    assert "upgrade Refit" in fresh.command("--restore", newer, status=1).stderr
    assert [path.name for path in fresh.state.rglob("*") if path.is_file()] == ["lock"]

    fresh.command("--restore", repack(backup, lambda tree: None))


@pytest.mark.parametrize("kind", ["kernel", "image"])
def test_no_backup_is_made_of_a_damaged_file(stocked, folder, kind):
    next((stocked.state / f"{kind}s").iterdir()).write_text("rot")

    assert f"the file of {kind}" in stocked.refit("backup", folder / "backup", status=1).stderr
    assert not list(folder.glob("backup*"))


def test_a_key_that_is_kept_elsewhere_stays_out_of_the_backup(folder):
    old = Coordinator(folder / "old", secrets_key_file="apart.key")
    old.start()
    try:
        old.refit("backup", folder / "backup")
    finally:
        old.kill()

    assert b"secrets.key" not in subprocess.check_output(["tar", "--zstd", "-tf", folder / "backup"])
    assert "has no key" in Coordinator(folder / "fresh", like=old).command("--restore", folder / "backup").stdout


def test_a_database_from_a_newer_version_is_refused_untouched(coordinator):
    coordinator.kill()
    path = coordinator.state / "refit.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("INSERT INTO migrations VALUES (99)")
    before = path.read_bytes()

    for arguments in [], ["--recover-admin"], ["--init"]:
        assert "upgrade Refit" in coordinator.command(*arguments, status=1).stderr
    assert "upgrade Refit" in coordinator.command("--check", status=1).stdout
    assert path.read_bytes() == before


def test_a_restore_pauses_a_rollout_and_a_stray_takes_no_name_that_is_in_use(stocked, play, kernels, folder):
    node = play()
    come_online(node, stocked, "played")
    own = stocked.call("POST", "/v1/sandboxes", {"name": "a"})
    node.send(report={"strays": [{"id": "c" * 16, "name": "a", "goal": "RUNNING", "image": "0" * 64, "move": 1,
                                  "kernel": kernels.old.digest, "cpus": 1, "memory_mib": 128, "disk_mib": 32}]})

    assert until(lambda: stocked.get("/v1/alarms")["alarms"])[0]["kind"] == "name-clash"
    assert stocked.get("/v1/sandboxes/a")["id"] == own["id"]

    stocked.refit("kernel", "publish", kernels.new)
    stocked.call("POST", "/v1/rollouts", {"kernel": kernels.new.digest})
    stocked.refit("backup", folder / "backup")
    with restored(stocked, folder / "backup") as fresh:
        assert fresh.report["paused_rollouts"] == [1]
        until(lambda: "rollout resume" in json.dumps(fresh.get("/v1/rollouts/1")))
