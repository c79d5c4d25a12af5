"""Quarantine, and the alarms that lead to it, on real VMs."""
import hashlib
import json
import os
import signal
import subprocess

import pytest

from tests.e2e.brokered import CURL, URL
from tests.e2e.harness import process_status, until
from tests.e2e.tracing import GETPGID, force_call


def timeline(fleet):
    return [(entry["actor"], entry["action"], entry["subject"]) for entry in fleet.json("incident", "show")["timeline"]]


def token_status(fleet, agent):
    token = json.loads((agent.state / "agent/identity.json").read_text())["token"]
    return fleet.coordinator.request("GET", "/v1/link", token=token)[0]


def is_stopped(pid):
    return process_status(pid)["State"].startswith("T")


@pytest.mark.lab
def test_a_sandbox_is_frozen_left_alone_collected_and_released(fleet, kernels, folder):
    agent = fleet.add_agent()
    fleet.create("suspect", labels={"team": "a"})
    [pid] = agent.vms()
    fleet.create("other")
    fleet.shell("suspect", "echo left-by-an-intruder > /root/note; sync; echo last-words > /dev/console")
    fleet.refit("sandbox", "update", "suspect", "--ttl", "8s")

    assert fleet.json("incident", "quarantine", "--selector", "team=a")["sandboxes"] == ["suspect"]

    assert is_stopped(pid) and fleet.sandbox("suspect")["state"] == "frozen"
    for command in [["exec", "suspect", "true"], ["rm", "suspect"], ["start", "suspect"], ["update", "suspect", "--ttl", "1h"]]:
        assert "in quarantine" in fleet.refit("sandbox", *command, status=125 if command[0] == "exec" else 1).stderr
    agent.restart()
    assert fleet.roll_out(kernels.new)["state"] == "done"
    coverage = until(lambda: (reply := fleet.get("/v1/coverage"))["to"] > fleet.sandbox("suspect")["expires"] and reply)
    assert (coverage["total"], coverage["frozen"], coverage["kernels"][0]["percent"]) == (1, 1, 100) and is_stopped(pid)

    fleet.refit("incident", "collect", "suspect", "--output", folder / "kept")
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=folder / "kept", check=True)
    disk = (folder / "kept/disk.ext4").read_bytes()
    assert disk == (agent.state / f"agent/disks/{fleet.sandbox('suspect')['id']}.ext4").read_bytes()
    assert b"left-by-an-intruder" in disk and "last-words" in (folder / "kept/console.log").read_text()
    assert hashlib.sha256(disk).hexdigest() in fleet.refit("incident", "show", "--markdown").stdout

    assert "still in quarantine" in fleet.refit("incident", "close", "over", status=1).stderr
    fleet.refit("incident", "release", "suspect")
    fleet.refit("sandbox", "update", "suspect", "--ttl", "1h")
    assert fleet.shell("suspect", "uname -r; cat /root/note") == f"{kernels.new.release}\nleft-by-an-intruder\n"
    assert pid not in agent.vms()
    fleet.refit("incident", "close", "over")
    assert [action for _, action, _ in timeline(fleet)] == [
        "open", "quarantine", "freeze", "collect", "collect", "note", "release", "close"]


def test_quarantine_cuts_the_network_and_the_tokens_at_once(keyed_sandbox, brokering):
    guest = keyed_sandbox()
    request = json.dumps({"model": "m", "stream": True})

    def upstream_connections():
        return brokering.outside.run("ss", "-Htn", "state", "established", "src", "192.0.2.4").strip()

    script = f"echo $KEY > /root/token; sync; {CURL} -N -d '{request}' '{URL}/v1/messages?gate=never'"
    with guest.start("sh", "-c", script) as curl:
        curl.stdout.readline()
        assert upstream_connections()
        brokering.refit("incident", "quarantine", guest.name)
        assert b"put in quarantine" in curl.communicate()[0]

    until(lambda: brokering.get(f"/v1/secrets/{guest.name}")["nodes"]["total"] == 0)
    brokering.provider.open_gate("never")
    until(lambda: not upstream_connections())
    assert brokering.get("/v1/incidents/latest")["secrets"] == [guest.name]
    brokering.refit("incident", "release", guest.name)
    assert "before the sandbox last booted" in guest.shell(f"KEY=$(cat /root/token); {CURL} {URL}")
    brokering.refit("incident", "close", "done")


def test_a_decoy_that_is_sent_to_a_server_freezes_the_sandbox(keyed_sandbox, brokering):
    guest = keyed_sandbox()

    guest.shell(f". /run/secrets/vault.env; KEY=$VAULT_TOKEN; {CURL} {URL}", status=None)

    brokering.await_state(guest.name, "frozen")
    assert brokering.get(f"/v1/alarms?sandbox={guest.name}")["alarms"][0]["kind"] == "decoy-used"
    assert timeline(brokering)[1] == ("(refit)", "quarantine", f"sandbox {guest.name}")
    brokering.refit("incident", "release", guest.name, "--stopped")
    brokering.await_state(guest.name, "stopped")


def test_each_alarm_is_answered_as_its_rule_says(fleet):
    fleet.coordinator.configure(alarm_rules={"denial-burst": "incident", "vmm-killed": "quarantine-node"}, denial_burst=20)
    fleet.coordinator.restart()
    agent = fleet.add_agent(vmm="qemu")
    fleet.coordinator.call("PUT", "/v1/policies/open", {"mode": "audit"})
    fleet.create("escaping")
    [pid] = agent.vms()
    fleet.create("scanning")
    fleet.create("curious", policy="open")

    fleet.shell("scanning", "for i in $(seq 30); do nslookup -type=a $i.example.com; done")
    until(lambda: fleet.get("/v1/incidents")["incidents"])
    assert timeline(fleet)[1] == ("(refit)", "suspect", "sandbox scanning") and fleet.sandbox("scanning")["state"] == "running"

    fleet.shell("curious", '. /run/secrets/vault.env; nslookup -type=a "${VAULT_ADDR#*//}"', status=None)
    fleet.await_state("curious", "frozen")

    # A signal cannot end the first process of a namespace, so its own seccomp filter is made to.
    force_call(pid, GETPGID)
    until(lambda: fleet.get("/v1/nodes/node-1")["service"] == "quarantined")
    assert {alarm["kind"]: alarm["sandbox"] for alarm in fleet.get("/v1/alarms")["alarms"]} == {
        "denial-burst": "scanning", "decoy-used": "curious", "vmm-killed": "escaping"}


@pytest.mark.parametrize("agent_is", ["back", "away"])
def test_a_vmm_that_outlived_its_agent_raises_the_alarm_too(fleet, agent_is):
    agent = fleet.add_agent(vmm="qemu")
    fleet.create("escaping")
    [pid] = agent.vms()
    agent.kill()
    if agent_is == "back":
        agent.start()
        fleet.shell("escaping", "true")

    force_call(pid, GETPGID)
    until(lambda: not agent.vms())
    if agent_is == "away":
        agent.start()

    [alarm] = until(lambda: fleet.get("/v1/alarms")["alarms"], 60)
    assert (alarm["kind"], alarm["sandbox"]) == ("vmm-killed", "escaping")


def test_a_guest_that_ends_itself_raises_no_alarm(fleet):
    fleet.add_agent()
    fleet.create("one")

    fleet.shell("one", "reboot -f", status=None)

    assert "forbidden" not in fleet.await_state("one", "failed")["detail"] and not fleet.get("/v1/alarms")["alarms"]


def test_a_quarantined_node_is_not_believed_and_returns_only_with_a_new_token(fleet, folder):
    agent = fleet.add_agent()
    for name in ["past", "present", "elsewhere"]:
        fleet.refit("secret", "set", name, "--env", name, "--host=api.example.com", f"--key-id={name}-1", input=f"sk-{name}-1")
    fleet.create("gone", secrets=["past"])
    fleet.refit("sandbox", "rm", "gone")
    fleet.create("one", secrets=["present"])
    fleet.shell("one", "echo kept > /root/note; sync")
    old_token = fleet.coordinator.call("POST", "/v1/join-tokens", {})["token"]
    old_ca = (agent.state / "agent/broker/authority.pem").read_text()
    assert "quarantine --node" in fleet.refit("incident", "rotate", "--node", "node-1", status=1).stderr

    assert fleet.json("incident", "quarantine", "--node", "node-1")["unconfirmed"] == ["one"]

    until(lambda: all(map(is_stopped, agent.vms())))
    os.kill(agent.unprivileged_half(), signal.SIGSTOP)
    rotation = fleet.json("incident", "rotate", "--node", "node-1", "--deadline", "1h",
                          "--mint", f"*=echo mint $REFIT_SECRET >> {folder}/calls; echo sk-new-$REFIT_SECRET",
                          "--revoke", f"*=echo revoke $REFIT_OLD_KEY_ID >> {folder}/calls")
    os.kill(agent.unprivileged_half(), signal.SIGCONT)
    assert (folder / "calls").read_text() == "revoke past-1\nrevoke present-1\nmint past\nmint present\n"
    assert rotation["left"] == [] and all(part["seconds"] is not None for part in rotation["parts"])

    assert token_status(fleet, agent) == 401
    assert fleet.sandbox("one")["state"] == "freezing" and "unconfirmed" in fleet.sandbox("one")["detail"]
    assert "new join token" in fleet.refit("incident", "release", "one", status=1).stderr
    assert "disk.ext4: node node-1 is quarantined" in fleet.refit("incident", "collect", "one", "--output", folder / "a",
                                                                  status=1).stdout
    (agent.folder / "join-token").write_text(old_token)
    agent.restart()
    until(lambda: "a join token made since" in agent.log())

    (agent.folder / "join-token").write_text(fleet.refit("node", "token").stdout)
    agent.restart()
    fleet.await_state("one", "frozen")
    fleet.refit("incident", "release", "--node", "node-1")
    assert fleet.shell("one", "cat /root/note") == "kept\n"
    assert (agent.state / "agent/broker/authority.pem").read_text() != old_ca


@pytest.mark.parametrize("rotates_link_key", [False, True])
def test_a_node_that_was_away_when_it_was_quarantined_freezes_on_its_return(fleet, rotates_link_key):
    agent = fleet.add_agent()
    fleet.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    fleet.create("one", secrets=["model"])
    [pid] = agent.vms()
    agent.kill()
    until(lambda: fleet.get("/v1/nodes/node-1")["state"] == "silent")
    fleet.refit("incident", "quarantine", "--node", "node-1")
    if rotates_link_key:
        fleet.refit("incident", "rotate", "--only", "link-key")

    agent.start()

    until(lambda: is_stopped(pid))
    assert token_status(fleet, agent) == 401


def test_a_quarantined_nodes_key_stops_working_on_its_open_connection(stocked, play):
    node = play()
    node.connect().send(report={"node": {"cpus": 8, "memory_mib": 4096, "accelerator": "KVM"}})
    until(lambda: stocked.get("/v1/nodes/played")["cpus"] == 8)
    stocked.call("POST", "/v1/sandboxes", {"name": "one"})

    stocked.refit("incident", "quarantine", "--node", "played")
    farewell = node.receive(lambda message: any(spec.quarantined for spec in message.desired.sandboxes))
    node.send(report={"node": {"cpus": 9}, "sandboxes": [{"id": farewell.desired.sandboxes[0].id, "state": "FROZEN"}]})
    witness = play("witness")
    witness.connect().send()
    witness.receive(lambda message: message.desired.snapshot)

    assert farewell.lease_until_usec == 1
    assert (stocked.get("/v1/nodes/played")["cpus"], stocked.get("/v1/sandboxes/one")["state"]) == (8, "freezing")
