"""Replacing every credential, and the kernels' signing key."""
import base64
import contextlib
import json
import shutil
import sqlite3
import subprocess

import zmq
import zmq.utils.z85

from tests.e2e.brokered import PLAIN_CURL, URL, KeyedSandbox, brokering_fleet
from tests.e2e.harness import Coordinator, refit, until
from tests.e2e.kernels import sign_again
from tests.e2e.provider import fingerprint

KINDS = ["at-rest-key", "certificate", "link-key", "api-tokens", "node-keys", "broker-ca", "task-tokens", "secrets"]


def identity(agent):
    return json.loads((agent.state / "agent/identity.json").read_text())


def link_answers(coordinator, secret_key, server_key):
    """Whether a handshake with these keys works."""
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.curve_secretkey = 0, base64.b64decode(secret_key)
        socket.curve_publickey = zmq.curve_public(zmq.utils.z85.encode(base64.b64decode(secret_key)))
        socket.curve_serverkey = base64.b64decode(server_key)
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED
        with socket.get_monitor_socket(events) as monitor:
            socket.connect(f"tcp://127.0.0.1:{coordinator.link_port}")
            return int.from_bytes(monitor.recv_multipart()[0][:2], "little") == zmq.EVENT_HANDSHAKE_SUCCEEDED


def test_a_full_rotation_outlasts_an_absent_node_and_a_killed_coordinator(debian):
    with brokering_fleet(debian) as fleet:
        coordinator, folder, keys = fleet.coordinator, fleet.folder, fleet.provider.folder / "keys"
        guest = KeyedSandbox(fleet, "--key-id=id-0", key="sk-test-id-0")
        keys.write_text(f"{guest.key}\n")
        fleet.refit("secret", "set", "unmintable", "--env=OTHER", "--host=api.example.com", input="sk-test-other")
        away = fleet.add_agent(**fleet.settings)
        away.kill()
        until(lambda: fleet.get("/v1/nodes/node-2")["state"] == "silent")

        tokens = [coordinator.token, coordinator.call("POST", "/v1/tokens", {"name": "ci", "role": "runner"})["token"],
                  coordinator.call("POST", "/v1/join-tokens", {})["token"]]
        before = [identity(agent) for agent in fleet.agents]
        shutil.copy(coordinator.state / "tls.crt", folder / "old.crt")
        old_at_rest, old_ca = (coordinator.state / "secrets.key").read_text(), guest.shell("cat /run/refit/ca.crt")
        fleet.refit("sandbox", "exec", guest.name, "--detach", "--", "sh", "-c",
                    f"until test -e /go; do sleep 0.1; done; {PLAIN_CURL} {URL} > /old; "
                    f"KEY=$(cat $KEY_FILE); {PLAIN_CURL} {URL} > /new")

        command = ["incident", "rotate", "--all", "--json", "--deadline", "20s", "--tokens-to", str(folder / "tokens"),
                   "--mint", f"{guest.name}=touch {folder}/minting; until test -e {folder}/killed; do sleep 0.1; done; "
                             f"echo sk-test-id-1 | tee -a {keys}; echo id-1",
                   "--revoke", f'*=sed -i "/^sk-test-$REFIT_OLD_KEY_ID/d" {keys}']
        plan = fleet.json(*command, "--dry-run")
        assert [part["kind"] for part in plan["parts"]] == KINDS + ["secrets"] and not fleet.get("/v1/rotations")["rotations"]

        with coordinator.start_refit(*command) as rotating:
            until((folder / "minting").exists)
            coordinator.kill()
            (folder / "killed").touch()
            coordinator.token = (folder / "tokens/admin.token").read_text().strip()
            coordinator.start()
            result = json.loads(rotating.communicate()[0])

        assert rotating.returncode == 1 and result["left"] == plan["left"]
        assert {item["secret"] or item["reason"].split(",")[0] for item in result["left"]} == {"unmintable", "node-2 is silent"}

        away.start()
        until(lambda: [p["secret"] for p in fleet.get("/v1/rotations/1")["parts"] if not p["seconds"]] == ["unmintable"])
        until(lambda: {node["state"] for node in fleet.get("/v1/nodes")["nodes"]} == {"online"})

        for token in tokens + [old["token"] for old in before]:
            assert coordinator.request("GET", "/v1/kernels", token=token)[0] == 401
        coordinator.refit("sandbox", "list", token=(folder / "tokens/ci.token").read_text())
        for old, new in zip(before, map(identity, fleet.agents)):
            assert link_answers(coordinator, new["secret_key"], new["link_key"])
            assert not link_answers(coordinator, old["secret_key"], new["link_key"])
            assert not link_answers(coordinator, new["secret_key"], old["link_key"])
        assert subprocess.call(["curl", "-s", "--noproxy", "*", "--cacert", folder / "old.crt", coordinator.url]) == 60

        guest.shell("touch /go; until test -s /new; do sleep 0.1; done")
        assert "refit_token_refused" in guest.shell("cat /old")
        assert guest.shell("cat /new").strip() == fingerprint("sk-test-id-1")
        assert keys.read_text() == "sk-test-id-1\n"
        assert guest.shell(f"echo '{old_ca}' > /old.crt; curl -s --cacert /old.crt {URL}; echo $?") == "60\n"

        coordinator.kill()
        (coordinator.state / "secrets.key").write_text(old_at_rest)
        coordinator.start()
        assert {secret["state"] for secret in fleet.get("/v1/secrets")["secrets"]} == {"unreadable"}
        fleet.refit("audit", "verify")


def test_a_rotation_whose_command_was_killed_goes_on_with_the_token_that_it_made(coordinator, folder):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", "--key-id=one", input="sk-test-one")
    command = ["incident", "rotate", "--all", "--tokens-to", folder / "tokens", "--revoke", "model=true", "--mint"]

    coordinator.refit(*command, "model=kill -KILL $PPID", status=-9)
    resumed = coordinator.refit(*command, "model=echo sk-test-two")

    coordinator.token = (folder / "tokens/admin.token").read_text().strip()
    assert "may have minted a key" in resumed.stderr and "Rotation 1," in resumed.stdout
    assert coordinator.get("/v1/secrets/model")["version"] == 2
    assert coordinator.json(*command, "model=echo sk-test-three; echo three", status=1)["id"] == 2


def test_a_crash_while_the_at_rest_key_changes_loses_no_secret(coordinator):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    path, new = coordinator.state / "secrets.key", base64.b64encode(bytes(range(32))).decode()
    coordinator.kill()
    path.write_text(f"{new}\n{path.read_text()}")

    coordinator.start()
    coordinator.restart()

    assert path.read_text() == f"{new}\n" and coordinator.get("/v1/secrets/model")["state"] == "active"


def test_an_old_token_follows_the_certificate_but_no_strangers_chain(coordinator, folder):
    for _ in range(2):
        coordinator.refit("incident", "rotate", "--only", "certificate")
    coordinator.refit("status")

    stranger = Coordinator(folder / "stranger")
    stranger.start()
    try:
        stranger.refit("incident", "rotate", "--only", "certificate")
        stranger.kill()
        own, theirs = map(chain_of, [coordinator, stranger])
        with contextlib.closing(sqlite3.connect(stranger.state / "refit.db")) as database, database:
            database.execute("UPDATE keys SET succession = ?", (json.dumps([own[0] | {"next": theirs[0]["next"]}]),))
        stranger.start()
        assert "not the one that issued this token" in stranger.refit("status", token=coordinator.token, status=1).stderr
    finally:
        stranger.kill()


def chain_of(coordinator):
    with contextlib.closing(sqlite3.connect(coordinator.state / "refit.db")) as database:
        return json.loads(database.execute("SELECT succession FROM keys").fetchone()[0])


def test_the_signing_key_is_replaced_as_the_runbook_says(fleet, kernels, folder):
    agent = fleet.add_agent()
    fleet.create("one")
    refit("kernel", "keygen", folder / "next")
    fresh = sign_again(kernels.new.files(), folder / "next.key", folder / "fresh.bundle", note="under the next key")

    agent.configure(trusted_keys=[kernels.public_key, str(folder / "next.pub")])
    agent.restart()
    assert fleet.roll_out(fresh)["state"] == "done"
    agent.configure(trusted_keys=[str(folder / "next.pub")])
    agent.restart()

    fleet.refit("sandbox", "reboot", "one")
    for bundle in [kernels.new, kernels.old]:
        refused = fleet.roll_out(bundle, allow_reopen=True)
        assert refused["state"] != "done" and "trusted key" in json.dumps(refused)
    assert fleet.sandbox("one")["kernel"]["digest"] == fresh.digest


MINT = "*=echo sk-test-$(date +%s%N); echo id-$(date +%s%N)"


def give_secret(coordinator, name="model"):
    coordinator.refit("secret", "set", name, "--env", name.upper(), "--host=api.example.com", "--key-id=leaked",
                      input=f"sk-test-{name}")


def test_a_key_whose_revocation_failed_is_revoked_by_the_next_rotation(coordinator, folder):
    give_secret(coordinator)
    command = ["incident", "rotate", "--only", "secrets", "--mint", MINT, "--revoke"]
    coordinator.refit(*command, "*=false", status=1)
    assert "Rotating secret model" in coordinator.refit("incident", "show").stdout

    assert "key leaked, from an earlier rotation" in coordinator.refit(*command[:-1], "--dry-run").stdout
    coordinator.refit(*command, f"*=echo $REFIT_OLD_KEY_ID $REFIT_NEW_KEY_ID >> {folder}/revoked")

    lines = [line.split() for line in (folder / "revoked").read_text().splitlines()]
    assert len(lines) == 2 and lines[1] == ["leaked", coordinator.get("/v1/secrets/model")["key_id"]]


def test_a_new_key_under_the_old_id_is_not_revoked_and_a_revoked_secret_is_named(coordinator, folder):
    give_secret(coordinator)
    give_secret(coordinator, "cut")
    coordinator.refit("secret", "revoke", "cut")

    result = coordinator.refit("incident", "rotate", "--only", "secrets", "--mint", "*=echo sk-test-new; echo leaked",
                               "--revoke", f"model=touch {folder}/revoked", status=1)

    assert "has the old one's id" in result.stdout and "cut: it stays revoked" in result.stdout
    assert not (folder / "revoked").exists()


def test_an_interrupted_rotation_does_not_stand_in_for_a_later_incidents(coordinator):
    give_secret(coordinator)
    command = ["incident", "rotate", "--only", "secrets", "--mint", MINT, "--revoke"]
    coordinator.refit(*command, "*=kill -KILL $PPID", status=-9)
    coordinator.refit("incident", "open", "A second leak")

    assert coordinator.json(*command, "*=true")["id"] == 2
    assert coordinator.get("/v1/secrets/model")["version"] == 3
    for ambiguous in (["close", "done"], ["rotate"]):
        assert "several incidents are open" in coordinator.refit("incident", *ambiguous, status=2).stderr


def test_a_folder_that_cannot_take_the_tokens_stops_the_rotation_before_it_starts(coordinator):
    assert "--tokens-to" in coordinator.refit("incident", "rotate", "--all", "--tokens-to", "/proc/a/b", status=2).stderr
    assert not coordinator.get("/v1/rotations")["rotations"]


def test_only_what_a_quarantined_node_held_is_revoked_first(fleet, folder):
    agent = fleet.add_agent()
    give_secret(fleet)
    give_secret(fleet, "other")
    fleet.create("one", secrets=["model"])
    assert fleet.json("incident", "quarantine", "one")["incident"] == 1
    fleet.refit("incident", "open", "Another matter")
    assert "rotate --incident 1" in fleet.refit("incident", "quarantine", "one").stdout
    agent.kill()
    until(lambda: fleet.get("/v1/nodes/node-1")["state"] == "silent")
    assert "is out of touch" in fleet.refit("incident", "quarantine", "--node", "node-1", "--incident", 1).stdout

    fleet.refit("incident", "rotate", "--incident", 1, "--only", "secrets", "--revoke",
                f"*=echo $REFIT_SECRET >> {folder}/revoked", status=1)
    fleet.refit("node", "retire", "node-1")

    assert (folder / "revoked").read_text() == "model\n"
    assert fleet.json("incident", "show", 1)["timeline"][-1]["action"] == "retire"
