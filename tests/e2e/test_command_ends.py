"""How a command ends when it does not exit by itself, and what its client is told."""
import json
import os
import signal
import socket
import subprocess

import pytest

from tests.e2e.harness import free_port, until
from tests.e2e.played import come_online

OWN_FAILURE = 125


@pytest.fixture
def work(fleet):
    fleet.add_agent()
    fleet.create("a")
    return fleet


def start(fleet, script, *options, **keywords):
    """Returns once the script runs."""
    command = fleet.coordinator.start_refit("sandbox", "exec", *options, "a", "--", "sh", "-c", "echo; " + script,
                                            stderr=subprocess.PIPE, text=True, **keywords)
    command.first_line = command.stdout.readline()
    return command


def processes(fleet):
    return fleet.shell("a", "ps -o args")


def test_a_timeout_ends_all_that_the_command_started_and_nothing_else(work):
    script = "setsid sleep 701 & (setsid sleep 702 &); timeout 600 sleep 703"
    work.shell("a", "setsid sleep 800 >/dev/null 2>&1 &")

    work.refit("sandbox", "exec", "--timeout=3s", "a", "--", "sh", "-c", script, status=124)
    assert "sleep 70" not in processes(work)

    task = work.refit("sandbox", "exec", "-d", "--timeout=3s", "a", "--", "sh", "-c", script).stdout.strip()
    work.refit("sandbox", "wait", "a", task, status=124)
    assert "sleep 70" not in processes(work) and "sleep 800" in processes(work)


def test_a_timeout_ends_processes_that_keep_forking(work):
    script = "spawn() { setsid sleep 704 & sleep 0.1; spawn; }; for i in 1 2 3; do spawn & done; wait"

    work.refit("sandbox", "exec", "--timeout=3s", "a", "--", "sh", "-c", script, status=124)

    until(lambda: "704" not in processes(work))


def test_a_guest_that_does_not_answer_is_shown_so_and_its_commands_time_out(work):
    [vmm] = work.agents[0].vms()
    os.kill(vmm, signal.SIGSTOP)

    late = work.refit("sandbox", "exec", "--timeout=1s", "a", "sleep", "705", status=124, timeout=60)

    assert "does not answer" in late.stderr
    until(lambda: work.get("/v1/sandboxes?health=not-answering")["sandboxes"])
    assert "not-answering" in work.refit("sandbox", "list").stdout
    assert b"\nrefit_not_answering_sandboxes 1\n" in work.get("/metrics")

    os.kill(vmm, signal.SIGCONT)
    until(lambda: work.sandbox("a")["health"] is None and "705" not in processes(work))

    # It is found out with no command too.
    os.kill(vmm, signal.SIGSTOP)
    until(lambda: work.sandbox("a")["detail"] == "its guest does not answer")


def test_a_tasks_logs_end_with_its_own_state(work):
    def detach(script):
        return work.refit("sandbox", "exec", "-d", "a", "--", "sh", "-c", script).stdout.strip()

    def last_event(task):
        return json.loads(work.get(f"/v1/sandboxes/a/tasks/{task}/logs").splitlines()[-1])

    running, failed, passed = detach("echo busy; sleep 999"), detach("exit 3"), detach("true")
    work.refit("sandbox", "wait", "a", failed, status=3)
    work.refit("sandbox", "wait", "a", passed)

    assert last_event(running) == {"state": "running", "exit_status": None}
    assert last_event(failed) == {"state": "exited", "exit_status": 3}
    assert last_event(passed) == {"state": "exited", "exit_status": 0}
    until(lambda: work.refit("sandbox", "logs", "a", running).stdout == "busy\n")

    work.refit("sandbox", "stop", "a")
    work.refit("sandbox", "start", "a")
    assert last_event(running) == {"state": "interrupted", "exit_status": None}


def test_a_command_that_a_swap_cuts_off_has_a_status_of_its_own(work, kernels):
    task = work.refit("sandbox", "exec", "-d", "a", "sleep", "999").stdout.strip()
    command = start(work, "sleep 999")

    work.roll_out(kernels.new, cold=True, drain_seconds=1)

    assert command.wait(60) == OWN_FAILURE
    work.refit("sandbox", "wait", "a", task, status=OWN_FAILURE)


def test_a_command_in_a_sandbox_that_expires_is_told_so(work):
    command = start(work, "sleep 999")
    work.agents[0].kill()
    work.refit("sandbox", "update", "a", "--ttl=1s")
    until(lambda: work.sandbox("a")["state"] != "running")

    assert "time to live is over" in work.refit("sandbox", "exec", "a", "true", status=None).stderr

    work.agents[0].start()
    assert command.wait(60) == OWN_FAILURE and "was removed" in command.stderr.read()


def test_a_command_whose_client_left_while_its_node_was_away_is_ended(work):
    command = start(work, "sleep 706", "--json")
    path = f"/v1/sandboxes/a/tasks/{json.loads(command.first_line)['task']}/resize"
    until(lambda: "sleep 706" in processes(work))

    work.agents[0].kill()
    command.kill()
    until(lambda: work.coordinator.request("POST", path, {"rows": 1, "columns": 1})[0] == 404)
    work.agents[0].start()

    until(lambda: "sleep 706" not in processes(work), 60)


def test_a_release_is_repeated_until_the_guest_has_forgotten_the_task(play, stocked, kernels):
    def next_request():
        return node.receive(lambda message: message.HasField("relay")).relay.request

    def answer(task, state):
        node.send(relay={"sandbox": sandbox, "boot": boot, "reply": {"id": task, "state": state}})

    node, boot = play(), "0123456789abcdef"
    come_online(node, stocked, "played")
    sandbox = stocked.call("POST", "/v1/sandboxes", {"name": "a"})["id"]
    report = {"id": sandbox, "state": "RUNNING", "move": 1, "kernel": kernels.old.digest, "boot": boot}
    node.send(report={"sandboxes": [report]})
    with stocked.start_refit("sandbox", "exec", "a", "true"):
        task = next_request().id
        answer(task, "EXITED")

    for _ in range(2):
        until(lambda: next_request().release)
    answer(task, "LOST")

    # Another task's repeats, which come as often, mark the time.
    with stocked.start_refit("sandbox", "exec", "a", "true") as other:
        until(lambda: next_request().id != task)
        later = [next_request().id for _ in range(6)]
        other.kill()
    assert task not in later[-2:]


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_a_tokens_commands_copies_and_connections_end_with_it(work, end):
    work.refit("sandbox", "exec", "-d", "a", "nc", "-ll", "-p", "7", "-e", "cat")
    bystander, port = start(work, "sleep 800"), free_port()
    token = work.coordinator.call("POST", "/v1/tokens", {"name": "leaver", "role": "operator",
                                                         "lifetime_seconds": 20 if end == "expired" else 3600})["token"]
    shell = start(work, "setsid sleep 707 & cat", token=token, stdin=subprocess.PIPE)
    forwarder = work.coordinator.start_refit("sandbox", "forward", "a", f"{port}:7", token=token)
    forwarder.stdout.readline()
    upload = subprocess.Popen(["curl", "--silent", "--cacert", work.coordinator.state / "tls.crt", "--upload-file", "-",
                               "--header", f"Authorization: Bearer {token}",
                               f"{work.coordinator.url}/v1/sandboxes/a/files?path=/root/upload"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            connection.sendall(b"x")
            assert connection.recv(1) == b"x"
            until(lambda: work.shell("a", "ls -A /root"))

            if end == "revoked":
                work.refit("token", "revoke", "leaver")

            assert connection.recv(1) == b""
        assert shell.wait(60) == OWN_FAILURE and "revoked" in shell.stderr.read()
        upload.communicate(b"too late", timeout=60)
        until(lambda: "sleep 707" not in processes(work))
        work.shell("a", "test ! -e /root/upload")
        assert bystander.poll() is None and "sleep 800" in processes(work)
    finally:
        for process in bystander, shell, forwarder, upload:
            process.kill()
