"""Replacing and revoking keys under real guests."""
import contextlib
import json
import os
import signal

from tests.e2e.brokered import CURL, HOST, URL, refusal
from tests.e2e.harness import until
from tests.e2e.provider import fingerprint

# On kept-alive connections, until its input ends. It prints each new answer, and at last how many requests failed.
STEADY_LOAD = f"""
import http.client, os, ssl, sys, threading
context, seen, failures, done = ssl.create_default_context(cafile="/run/refit/ca.crt"), set(), [], threading.Event()
def load():
    connection = http.client.HTTPSConnection("{HOST}", context=context)
    while not done.is_set():
        connection.request("GET", "/", headers={{"x-api-key": os.environ["KEY"]}})
        reply = connection.getresponse()
        text = reply.read()
        if reply.status != 200:
            failures.append(text)
        elif text not in seen:
            seen.add(text)
            os.write(1, text)
threading.excepthook = failures.append
threads = [threading.Thread(target=load) for _ in range(4)]
[thread.start() for thread in threads]
sys.stdin.read()
done.set()
[thread.join() for thread in threads]
print("failures:", failures)
"""


@contextlib.contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_rotations_under_steady_load_fail_no_request(keyed_sandbox, brokering):
    keys = brokering.provider.folder / "keys"
    guest = keyed_sandbox("--key-id=id-0", key="sk-test-id-0")
    keys.write_text(f"{guest.key}\n")
    boot = brokering.boot_id(guest.name)

    with guest.start("python3", "-c", STEADY_LOAD) as load:
        assert load.stdout.readline().decode().strip() == fingerprint(guest.key)
        for number in range(1, 6):
            key = f"sk-test-id-{number}"
            result = brokering.json("secret", "rotate", guest.name, "--mint", f"echo {key} | tee -a {keys}; echo id-{number}",
                                    "--revoke", f'sed -i "/^sk-test-$REFIT_OLD_KEY_ID/d" {keys}')
            assert result["revoked_upstream"] and result["version"] == number + 1 and f"id-{number - 1}" not in keys.read_text()
            assert result["nodes"]["confirmed"] == 1 and result["nodes"]["seconds_to_percent"]["100"] is not None
            until(lambda: load.stdout.readline().decode().strip() == fingerprint(key))
        assert load.communicate()[0].endswith(b"failures: []\n")
    assert brokering.boot_id(guest.name) == boot


def test_revoking_cuts_requests_in_flight_until_there_is_a_new_value(keyed_sandbox, brokering):
    guest = keyed_sandbox()
    request = json.dumps({"model": "m", "stream": True})

    with guest.start("sh", "-c", f"{CURL} -N -d '{request}' '{URL}/v1/messages?gate=never'") as curl:
        curl.stdout.readline()
        assert "1 of 1 node has confirmed" in brokering.refit("secret", "revoke", guest.name).stdout
        assert curl.wait() in (18, 56)
    assert "revoked" in refusal(guest.curl("/"))["message"]

    brokering.refit("secret", "rotate", guest.name, input=(key := brokering.provider.mint()))
    assert guest.curl("/").strip() == fingerprint(key)


def test_a_node_that_is_cut_off_is_named_stops_with_its_lease_and_catches_up(keyed_sandbox, brokering):
    guest = keyed_sandbox()
    old, new = guest.key, brokering.provider.mint()
    brokering.refit("sandbox", "exec", "--detach", guest.name, "--", "sh", "-c",
                    f"while :; do {CURL} {URL}/steady >>/replies; sleep 0.3; done")
    until(guest.sent)

    brokering.coordinator.kill()
    until(lambda: "lease on this node's keys has ended" in brokering.agent.log())
    count = len(guest.sent())
    with paused(brokering.agent.unprivileged_half()):
        brokering.coordinator.start()
        result = brokering.refit("secret", "rotate", guest.name, "--deadline=1s", "--revoke=echo gone",
                                 "--old-key-id=1", input=new, status=1)
    assert f"Missing: {brokering.agent.name}" in result.stdout and "gone" in result.stderr

    guest.key = new
    until(guest.sent)
    guest.key = old
    assert len(guest.sent()) == count


def test_a_key_goes_only_to_nodes_that_need_it(keyed_sandbox, brokering):
    guest = keyed_sandbox()

    def holds():
        return brokering.get(f"/v1/secrets/{guest.name}")["nodes"]["total"]

    brokering.refit("sandbox", "stop", guest.name)
    until(lambda: holds() == 0)
    brokering.refit("sandbox", "start", guest.name)
    assert holds() == 1 and guest.curl("/").strip() == fingerprint(guest.key)

    brokering.coordinator.restart()
    guest.await_key()
    assert guest.curl("/").strip() == fingerprint(guest.key)


def test_a_revocation_is_not_done_while_a_node_may_hold_the_key(keyed_sandbox, brokering):
    removed, in_flight = keyed_sandbox(), keyed_sandbox()
    brokering.refit("secret", "revoke", in_flight.name)

    def is_missing(secret):
        return "Missing: node-1" in brokering.refit("secret", "revoke", secret, "--deadline=0", status=1).stdout

    with paused(brokering.agent.unprivileged_half()):
        brokering.coordinator.call("POST", f"/v1/secrets/{in_flight.name}/rotate", {"value": in_flight.key})
        assert is_missing(in_flight.name)

        brokering.refit("sandbox", "update", removed.name, f"--remove-secret={removed.name}")
        brokering.coordinator.restart()
        assert is_missing(removed.name)
    removed.await_key()
    in_flight.await_key()


def test_after_a_restart_no_share_is_shown_as_reached_until_the_nodes_confirm_it(keyed_sandbox, brokering):
    guest = keyed_sandbox()

    with paused(brokering.agent.unprivileged_half()):
        brokering.coordinator.restart()
        nodes = brokering.get(f"/v1/secrets/{guest.name}")["nodes"]

    assert (nodes["confirmed"], nodes["seconds_to_percent"]) == (0, {"50": None, "95": None, "100": None})
    guest.await_key()
