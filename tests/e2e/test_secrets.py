"""Secrets in the coordinator, with no VMs running."""
import json
import os
import pty
import sqlite3

import pytest

from tests.e2e.harness import run, until
from tests.e2e.test_api import dump, make_token

VALUE = "sk-test-0123456789abcdef"
TERMS = ["--env=KEY", "--host=api.example.com"]


def state(coordinator, name="a"):
    return coordinator.get(f"/v1/secrets/{name}")["state"]


@pytest.mark.parametrize("saved", [f"{VALUE}\n".encode(), f"\ufeff{VALUE}\r\n\r\n".encode(), f" {VALUE} ".encode()])
def test_a_value_is_read_as_people_save_it(coordinator, saved):
    coordinator.refit("secret", "set", "a", *TERMS, input=saved, text=False)

    assert "already" in coordinator.refit("secret", "rotate", "a", input=VALUE, status=1).stderr


def test_a_value_in_utf16_is_refused_and_not_stored_garbled(coordinator):
    result = coordinator.refit("secret", "set", "a", *TERMS, input=VALUE.encode("utf-16"), text=False, status=2)

    assert b"UTF-8" in result.stderr


def test_a_terminal_does_not_echo_the_value(coordinator):
    ours, theirs = pty.openpty()
    with coordinator.start_refit("secret", "set", "a", *TERMS, stdin=theirs, stderr=theirs) as process:
        assert b"The value of a" in os.read(ours, 99)
        os.write(ours, f"{VALUE}\n".encode())
        process.communicate()

    assert process.returncode == 0 and os.read(ours, 99) == b"\r\n"


def test_what_is_wrong_is_named_and_the_value_never_is(coordinator):
    for value, terms, words in [
            ("", TERMS, "empty"), (f"MY_KEY={VALUE}", TERMS, "alone"), (f'"{VALUE}"', TERMS, "alone"),
            ("short", TERMS, "from 8"),
            (f"{VALUE}\n{VALUE}", TERMS, "one word"), (VALUE * 200, TERMS, "4096"), (VALUE, TERMS[:1], "--host"),
            (VALUE, [*TERMS, "--host=*.example.com"], "exact"), (VALUE, [*TERMS, "--host=api.example.com:80"], "TLS"),
            (VALUE, [*TERMS, "--host=https://api.example.com/v1"], "URL"), (VALUE, [*TERMS, "--path=v1"], "start of a path"),
            (VALUE, [*TERMS, "--price=m,input=3"], "output"), (VALUE, [*TERMS, "--price=input=3,output=4"], "MODEL"),
            (VALUE, [*TERMS, "--attach=nobody"], "nobody"), (VALUE, ["--env=A=B", TERMS[1]], "environment variable"),
            (VALUE, [*TERMS, f"--key-id={VALUE}"], "shown to others"), (VALUE, [*TERMS, VALUE], "takes NAME")]:
        complaint = coordinator.refit("secret", "set", "a", *terms, input=value, status=2).stderr
        assert words in complaint and VALUE not in complaint

    status, reply = coordinator.request("PUT", "/v1/secrets/a", f'{{"value": {VALUE}}}'.encode())
    assert status == 400 and "sk" not in json.dumps(reply)
    assert coordinator.get("/v1/secrets")["secrets"] == []


def test_terms_change_without_the_value_but_never_to_a_new_host(coordinator):
    coordinator.refit("secret", "set", "a", *TERMS, "--host=B.Example.com.:8443", "--method=post", input=VALUE)

    changed = coordinator.json("secret", "set", "a", "--keep-value", "--price=m, input=$0.29, output=15")
    refused = coordinator.refit("secret", "set", "a", "--keep-value", "--host=other.example.com", status=2)

    assert (changed["hosts"], changed["methods"]) == (["api.example.com:443", "b.example.com:8443"], ["POST"])
    assert changed["version"] == 1 and changed["prices"]["m"]["input"] == 0.29 and "give the value again" in refused.stderr
    assert "input=0.29" in coordinator.refit("secret", "status", "a").stdout


def test_a_failed_mint_changes_nothing_and_a_failed_revoke_is_said(coordinator):
    coordinator.refit("secret", "set", "a", *TERMS, input=VALUE)
    assert "--old-key-id" in coordinator.refit("secret", "rotate", "a", "--mint=false", "--revoke=true", status=2).stderr
    coordinator.refit("secret", "set", "a", "--keep-value", "--key-id=1")

    minted = coordinator.refit("secret", "rotate", "a", f"--mint=echo {VALUE}2; exit 3", "--revoke=echo revoked", status=1)
    assert "status 3" in minted.stderr and "revoked" not in minted.stderr and coordinator.get("/v1/secrets/a")["version"] == 1

    revoked = coordinator.refit("secret", "rotate", "a", f"--mint=echo {VALUE}2", "--revoke=false", status=1)
    assert "version 2" in revoked.stdout and "until you revoke it" in revoked.stdout
    assert "--revoke command failed" in revoked.stderr


def test_only_the_listed_tokens_may_attach_it(fleet):
    coordinator = fleet.coordinator
    fleet.add_agent()
    tokens = {name: make_token(coordinator, role, name)
              for name, role in [("ci", "runner"), ("other", "runner"), ("ops", "operator")]}
    coordinator.refit("secret", "set", "listed", *TERMS, "--attach=ci", input=VALUE)
    coordinator.refit("secret", "set", "plain", *TERMS, input=VALUE)

    def create(token, *secrets):
        return coordinator.request("POST", "/v1/sandboxes", {"secrets": secrets, "memory_mib": 128}, token=tokens.get(token))[0]

    assert [create(token, secret) for token in tokens for secret in ["listed", "plain"]] == [201, 404, 404, 404, 403, 201]
    assert create("admin", "listed", "plain") == 400
    assert [secret["name"] for secret in coordinator.get("/v1/secrets", token=tokens["ci"])["secrets"]] == ["listed"]
    assert "still has" in coordinator.refit("secret", "rm", "listed", status=1).stderr

    coordinator.refit("token", "revoke", "ci")
    assert "--tenant ci" in coordinator.refit("token", "create", "ci", "--role=runner", status=1).stderr
    tokens["ci"] = make_token(coordinator, "runner", "another-ci")
    assert create("ci", "listed") == 404 and create("ops", "listed") == 403


def test_at_rest_it_needs_its_key_and_its_own_terms(coordinator, folder):
    key_file = folder / "elsewhere.key"
    coordinator.configure(secrets_key_file=str(key_file))
    coordinator.restart()
    for name in "ab":
        coordinator.refit("secret", "set", name, *TERMS, input=VALUE)
    assert not any(VALUE in line or key_file.read_text() in line for line in dump(coordinator))

    coordinator.kill()
    with sqlite3.connect(coordinator.state / "refit.db") as database:
        database.execute("UPDATE secrets SET terms = replace(terms, 'api.', 'evil.') WHERE name = 'b'")
    coordinator.start()
    assert (state(coordinator, "a"), state(coordinator, "b")) == ("active", "unreadable")
    assert "terms" in coordinator.refit("secret", "rotate", "b", input=VALUE, status=2).stderr

    coordinator.kill()
    key_file.unlink()
    assert "must be restored" in run("refit-coordinator", "--config", coordinator.config, status=1).stderr
    key_file.write_text("A" * 43 + "=\n")
    coordinator.start()
    assert state(coordinator) == "unreadable"
    coordinator.refit("secret", "set", "a", *TERMS, input=VALUE)
    until(lambda: state(coordinator) == "active")


def test_a_rotation_whose_answer_was_lost_can_be_sent_again(coordinator):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", "--key-id=id-1", input="sk-test-one")
    request = ("POST", "/v1/secrets/model/rotate", {"value": "sk-test-two", "key_id": "id-2"})

    first = coordinator.call(*request)

    assert coordinator.call(*request) == first and (first["version"], first["old_key_id"]) == (2, "id-1")
    assert first["unrevoked_keys"] == 1 and coordinator.json("secret", "confirm", "model")["unrevoked_keys"] == 0


def test_a_key_that_was_minted_for_a_dead_coordinator_is_named(coordinator):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")

    result = coordinator.refit("secret", "rotate", "model", "--mint",
                               f"kill -9 {coordinator.process.pid}; echo sk-test-two; echo id-2", status=1)

    assert "with the id id-2" in result.stderr and "sk-test-two" not in result.stderr
