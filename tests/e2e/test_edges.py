"""Edges, and tasks that outlast whoever carries them. On real VMs."""
import concurrent.futures
import hashlib
import json
import os
import pathlib
import signal
import subprocess

import pytest

from tests.e2e.attached import attach, counter_in
from tests.e2e.harness import Edge, until


def carrier(fleet):
    """The edge that has a command."""
    url = until(lambda: [edge["url"] for edge in fleet.get("/v1/edges")["edges"] if edge["commands"]
                         and any(own.url == edge["url"] and own.process.poll() is None for own in fleet.edges)])[0]
    return next(edge for edge in fleet.edges if edge.url == url)


def curl(edge, path, token, *arguments):
    result = subprocess.run(["curl", "-sSk", "--noproxy", "*", "-w", "%{http_code}", "-H", f"Authorization: Bearer {token}",
                             *arguments, edge.url + path], capture_output=True, text=True, timeout=60, check=True)
    return int(result.stdout[-3:]), result.stdout[:-3]


@pytest.mark.lab
def test_a_command_outlasts_the_coordinator_each_edge_and_the_agent(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    with counter_in(fleet, "a") as counter:
        fleet.coordinator.restart()
        counter.await_more()

    fleet.shell("a", "rm /tmp/enough")
    fleet.add_edge()
    fleet.add_edge()
    with counter_in(fleet, "a") as counter:
        first = carrier(fleet)
        fleet.coordinator.kill()
        counter.await_more()
        fleet.coordinator.start()
        agent.restart()
        counter.await_more()
        fleet.await_edges(2)

        first.kill()
        counter.await_more()
        carrier(fleet).kill()
        counter.await_more()


def test_copies_and_input_go_on_through_another_edge(fleet, folder):
    fleet.add_agent()
    fleet.create("a", disk_mib=128, memory_mib=192)
    edge, data = fleet.add_edge(), os.urandom(24 << 20)
    (folder / "up").write_bytes(data)

    def bytes_moved(process):
        """Of its files and pipes, as the kernel counts them. The edge's own count reaches the coordinator too late."""
        counts = pathlib.Path(f"/proc/{process.pid}/io").read_text().split()
        return int(counts[1]) + int(counts[3])

    def kill_part_way(process):
        until(lambda: bytes_moved(process) > 8 << 20, pause=0.01)
        assert process.poll() is None
        edge.kill()
        assert process.wait(120) == 0
        until(lambda: not fleet.get("/v1/edges")["edges"])
        edge.start()
        fleet.await_edges(1)

    kill_part_way(fleet.coordinator.start_refit("sandbox", "cp", folder / "up", "a:/file"))
    kill_part_way(fleet.coordinator.start_refit("sandbox", "cp", "a:/file", folder / "down"))
    assert (folder / "down").read_bytes() == data

    summing = attach(fleet, "a", "md5sum")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        output = pool.submit(summing.communicate, data)
        kill_part_way(summing)
    assert output.result()[0].split()[0].decode() == hashlib.md5(data).hexdigest()


def test_an_edge_that_hangs_cannot_kill_the_command_that_has_left_it(fleet):
    fleet.add_agent()
    fleet.create("a")
    edge = fleet.add_edge()
    with counter_in(fleet, "a") as counter:
        carrier(fleet).process.send_signal(signal.SIGSTOP)
        until(lambda: not fleet.get("/v1/edges")["edges"])
        counter.await_more()
        edge.process.send_signal(signal.SIGCONT)
        until(lambda: [shown["commands"] for shown in fleet.get("/v1/edges")["edges"]] == [0])


def test_an_edge_keeps_the_rules_of_the_coordinator(fleet):
    fleet.add_agent()
    edge = fleet.add_edge()
    fleet.refit("tenant", "set", "acme", "--commands", "2", "--image", "default")
    token = fleet.refit("token", "create", "acme", "--role", "runner", "--tenant", "acme").stdout.strip()
    fleet.create("theirs")
    fleet.refit("sandbox", "create", "a", "--memory", "128M", "--disk", "32M", token=token)

    status, events = curl(edge, "/v1/sandboxes/a/exec", token, "-d", '{"command": ["echo", "hi"]}')
    assert status == 200 and '{"stdout":"aGkK"}' in events
    entry = fleet.get("/v1/audit?newest_first=true&limit=1")["entries"][0]
    assert (entry["actor"], entry["subject"]) == ("acme", "acme@a") and edge.url in json.dumps(entry)

    referral = fleet.coordinator.call("POST", "/v1/sandboxes/acme@a/referrals", {"task": "0" * 16})["referral"]
    assert curl(edge, "/v1/sandboxes/theirs/tasks", token)[0] == 404
    assert curl(edge, "/v1/sandboxes/a/tasks", token[:8] + "x" * 8 + token[16:])[0] == 401
    assert curl(edge, "/v1/sandboxes/a/tasks", (edge.folder / "edge.token").read_text())[0] == 403
    assert curl(edge, "/v1/sandboxes/a/tasks", referral, "-H", "Refit-Task: " + "1" * 16)[0] == 401
    assert curl(edge, "/v1/sandboxes/a/tasks", token, "-H", "Refit-Resume: 1")[0] == 400
    assert curl(edge, "/v1/status", fleet.coordinator.token)[0] == 404
    assert curl(edge, "/v1/sandboxes/a/files?path=/x", referral, "-T", __file__)[0] == 401
    assert fleet.coordinator.request("GET", "/v1/sandboxes", token=referral)[0] == 401

    signalled, revoked = (attach(fleet, "a", "sh", "-c", "echo $$; exec sleep 1000", token=token) for _ in range(2))
    pids = [int(process.stdout.readline()) for process in (signalled, revoked)]
    assert "limit of 2" in fleet.refit("sandbox", "exec", "a", "true", token=token, status=125).stderr
    signalled.send_signal(signal.SIGTERM)
    assert signalled.wait(60) == 128 + signal.SIGTERM
    until(lambda: "signal" in json.dumps(fleet.get("/v1/audit?newest_first=true&limit=1")))

    fleet.refit("token", "revoke", "acme")
    assert revoked.wait(60) == 125 and b"revoked" in revoked.stderr.read()
    until(lambda: fleet.shell("acme@a", f"[ -e /proc/{pids[1]} ] || echo gone"))

    killed, frozen = attach(fleet, "theirs", "sleep", "1000"), attach(fleet, "acme@a", "sh", "-c", "echo; sleep 1000")
    [task] = until(lambda: fleet.json("sandbox", "tasks", "theirs")["tasks"])
    fleet.refit("sandbox", "kill", "theirs", task["task"], "--signal", "KILL")
    assert killed.wait(60) == 128 + signal.SIGKILL

    frozen.stdout.readline()
    fleet.refit("incident", "quarantine", "acme@a")
    assert frozen.wait(60) == 125


def test_an_edge_names_what_is_wrong_with_its_configuration(coordinator, folder):
    edge = Edge(folder / "edge", coordinator)
    assert "takes this edge's token" in edge.command("--check").stdout

    (edge.folder / "edge.token").write_text(coordinator.token)
    assert "--role edge" in edge.command("--check", status=1).stdout
    edge.configure(api_listen="0.0.0.0:7450")
    assert "host" in edge.command("--check", status=2).stderr
    edge.configure(host="edge.example.com", preview_domain="no such name")
    assert "preview_domain" in edge.command("--check", status=2).stderr
