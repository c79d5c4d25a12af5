"""Several coordinators on a real PostgreSQL."""
import collections
import contextlib
import itertools
import json
import shutil
import signal
import subprocess
import threading

import pytest

from tests.e2e.conftest import check_log
from tests.e2e.fleet import Fleet
from tests.e2e.harness import Coordinator, refit, until
from tests.e2e.records import Repository


def stored(coordinator):
    return {str(path.relative_to(coordinator.state)): path.stat().st_size
            for name in ("kernels", "images", "feeds") for path in (coordinator.state / name).iterdir()}


def add_standby(leader, name="standby"):
    standby = Coordinator(leader.folder.parent / name, like=leader, database=leader.settings["database"],
                          leader_timeout="3s")
    standby.state.mkdir()
    shutil.copy(leader.state / "secrets.key", standby.state)
    return standby


@pytest.fixture
def pair(folder, postgresql):
    leader = Coordinator(folder / "leader", database=postgresql.create_database(), leader_timeout="3s")
    standby = add_standby(leader)
    try:
        leader.start()
        standby.stand_by()
        yield leader, standby
    finally:
        leader.kill()
        standby.kill()
    check_log(leader)
    check_log(standby)


@contextlib.contextmanager
def writing(environment):
    """Gives the names of the tokens whose making was acknowledged."""
    acknowledged, done = [], threading.Event()

    def write():
        for number in itertools.takewhile(lambda number: not done.wait(0.05), range(900)):
            if refit("token", "create", f"t{number}", "--role=viewer", env=environment, status=None).returncode == 0:
                acknowledged.append(f"t{number}")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield acknowledged
    finally:
        done.set()
        writer.join()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_standby_finishes_the_rollout_and_no_write_is_lost(root, folder, pair, kernels, image, fault):
    leader, standby = pair
    both = {"REFIT_URL": f"{leader.url}, {standby.url}", "REFIT_TOKEN": leader.token}
    fleet, names = Fleet(folder, leader, kernels), ["a", "b", "c", "d"]
    leader.refit("image", "import", image)
    leader.refit("kernel", "publish", kernels.old)
    leader.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    try:
        agent = fleet.add_agent(coordinator=[standby.url, leader.url])
        fleet.create(*names, command=["sh", "-c", "uname -r >> /boots; sync; sleep 9999"])

        with writing(both) as acknowledged:
            fleet.start_rollout(kernels.new, max_unavailable="1", cold=True)
            until(lambda: acknowledged and fleet.get("/v1/rollouts/latest")["moved"] >= 1)
            leader.process.send_signal(fault)
            standby.await_lead()
            assert standby.get("/v1/rollouts/latest")["moved"] < len(names)

            leader.process.send_signal(signal.SIGCONT)
            assert leader.process.wait(60) != 0
            after, before = Fleet(folder, standby, kernels), len(acknowledged)
            assert after.await_rollout()["state"] == "done"
            until(lambda: len(acknowledged) > before)

        assert set(acknowledged) <= {token["name"] for token in standby.json("token", "list")["tokens"]}
        for name in names:
            boots = until(lambda: len(lines := after.shell(name, "cat /boots").split()) >= 2 and lines)
            assert list(collections.Counter(boots).values()) == [1, 1]
        assert standby.get("/v1/secrets/model")["state"] == "active"
        refit("audit", "verify", env=both)

        # A node that has nothing yet gets its kernel and its image from the standby.
        standby.refit("node", "cordon", agent.name)
        after.agents = fleet.agents
        after.add_agent()
        after.create("late")
        leader.stand_by()
    finally:
        for agent in fleet.agents:
            agent.power_off()
            check_log(agent)


def test_a_leader_that_wakes_answers_nothing_and_writes_nothing(pair):
    leader, standby = pair
    leader.process.send_signal(signal.SIGSTOP)
    standby.await_lead()
    standby.refit("channel", "create", "after")

    with leader.start_refit("channel", "create", "stale") as write, leader.start_refit("channel", "list") as read:
        until(lambda: len(subprocess.check_output(["ss", "-Htn", f"dport = :{leader.port}"]).splitlines()) >= 2)
        leader.process.send_signal(signal.SIGCONT)
        assert write.wait() == read.wait() == leader.process.wait() == 1

    assert [channel["name"] for channel in standby.get("/v1/channels")["channels"]] == ["after", "stable"]


def test_an_idle_leader_keeps_the_lead_and_the_standby_follows_its_files(pair, postgresql, kernels, image):
    leader, standby = pair
    url = leader.settings["database"]
    leader.refit("kernel", "publish", kernels.old)
    leader.refit("image", "import", image)
    feed = Repository(leader.folder / "feed")
    feed.add("CVE-2026-1000")
    leader.refit("feed", "add", "cna", feed)
    until(lambda: len(stored(standby)) == 3 and stored(standby) == stored(leader))
    assert (standby.state / "kernels" / kernels.old.digest).read_bytes() == kernels.old.path.read_bytes()

    leader.refit("image", "rm", "default")
    until(lambda: not any(name.startswith("images") for name in stored(standby)))
    assert postgresql.query(url, "SELECT count(*) FROM file_parts WHERE file NOT IN (SELECT id FROM files)") == "0"

    began = postgresql.query(url, "SELECT now()")
    until(lambda: postgresql.query(url, f"SELECT now() > '{began}'::timestamptz + '5s'") == "t")
    assert leader.process.poll() is None and "serving" not in standby.log()
    assert "stop them all first" in add_standby(leader, "third").command("--recover-admin", status=1).stderr


def test_one_command_moves_a_fleet_to_postgresql(stocked, postgresql, kernels):
    paths = ["/v1/kernels", "/v1/images", "/v1/tokens", "/v1/secrets", "/v1/audit"]
    stocked.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    before = [stocked.get(path) for path in paths]
    stocked.kill()
    stocked.configure(database=postgresql.create_database())
    assert "--move-database" in stocked.command(status=1).stderr
    assert "--move-database" in stocked.command("--init", status=1).stderr

    stocked.command("--move-database")

    other = add_standby(stocked)
    other.start()
    try:
        assert [other.get(path) for path in paths] == before and stored(other) == stored(stocked)
    finally:
        other.kill()
    shutil.copy(stocked.state / "refit.db.moved", stocked.state / "refit.db")
    assert "holds a fleet already" in stocked.command("--move-database", status=1).stderr


def test_what_a_standby_lacks_is_said_at_its_start_and_no_password_is_shown(pair, postgresql):
    third = add_standby(pair[0], "third")
    (third.state / "secrets.key").unlink()
    assert "copy it from another" in third.command(status=1).stderr
    checks = json.loads(third.command("--check", "--json", status=1).stdout)["checks"]
    assert [check["name"] for check in checks if check["result"] == "failure"] == ["key"]

    postgresql.query(third.settings["database"], "INSERT INTO migrations VALUES (99)")
    assert "upgrade Refit" in third.command(status=1).stderr

    for url in ["postgresql://refit:hunter2@127.0.0.1:9/refit", "postgresql://refit:hunter2@[::1/x", "mysql://a:hunter2@b",
                "postgresql://localhost:hunter2/x@127.0.0.1:9/refit"]:
        third.configure(database=url)
        result = third.command(status=None)
        assert result.returncode > 0 and "hunter2" not in result.stderr


def test_a_leader_whose_connection_is_ended_answers_no_more(pair, postgresql):
    leader, standby = pair
    postgresql.query(leader.settings["database"],
                     "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'")

    leader.refit("status", status=1)
    standby.await_lead()


def test_a_standby_with_a_stale_key_stores_nothing_under_it(pair, folder):
    leader, standby = pair
    secret = ["secret", "set", "model", "--env=KEY", "--host=api.example.com"]
    leader.refit("incident", "rotate", "--only", "at-rest-key")
    assert "is not the fleet's key" in standby.command("--check", status=1).stdout
    leader.kill()
    standby.await_lead()

    assert standby.get("/v1/alarms")["alarms"][0]["kind"] == "stale-key"
    for command in (secret, ["backup", folder / "backup"], ["incident", "rotate", "--only", "at-rest-key"]):
        refused = standby.refit(*command, input="sk-test-one", status=1)
        assert "is not the fleet's key" in refused.stdout + refused.stderr

    standby.kill()
    assert "is not the fleet's key" in standby.command(status=1).stderr
    standby.command("--recover-key")
    standby.start()
    standby.refit(*secret, input="sk-test-one")
    assert "is not the fleet's key" in leader.command(status=1).stderr
