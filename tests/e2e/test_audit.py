"""The audit log and an incident's record, with no VMs."""
import contextlib
import hashlib
import sqlite3
import time

import pytest

from tests.e2e.harness import run, until


def chain_hash(previous, entry):
    """As docs/incidents.md describes it."""
    parts = ["refit audit v1", previous, f"{entry['id']} {entry['incident'] or 0} {entry['drill']:d}",
             *(entry[key] or "" for key in ["time", "actor", "action", "subject", "detail"])]
    return hashlib.sha256("".join(part + "\0" for part in parts).encode()).hexdigest()


def tamper(coordinator, *statements):
    coordinator.kill()
    with contextlib.closing(sqlite3.connect(coordinator.state / "refit.db")) as database, database:
        for statement in statements:
            database.execute(statement)
    coordinator.start()


@pytest.fixture
def busy(coordinator):
    token = coordinator.call("POST", "/v1/tokens", {"name": "ana", "role": "operator"})["token"]
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    coordinator.refit("secret", "rotate", "model", input="sk-test-two", token=token)
    coordinator.refit("channel", "rm", "absent", status=1)
    coordinator.call("POST", "/v1/alarms", {"kind": "end-of-life", "subject": "6.1", "detail": "é\n\x1b[2J"})
    coordinator.refit("status")
    return coordinator


def test_each_change_is_chained_with_who_and_what_and_no_secret(busy):
    entries = busy.json("audit", "list")["entries"]

    assert [(entry["actor"], entry["action"], entry["subject"]) for entry in entries] == [
        ("(console)", "create", "token admin"), ("admin", "POST /v1/tokens", "ana"), ("admin", "PUT /v1/secrets/*", "model"),
        ("ana", "POST /v1/secrets/*/rotate", "model"), ("(refit)", "alarm", "6.1"), ("admin", "POST /v1/alarms", "6.1")]
    assert "sk-test" not in str(entries) and "refit_" not in str(entries) and "\x1b" not in busy.refit("audit", "list").stdout
    for previous, entry in zip([""] + [entry["hash"] for entry in entries], entries):
        assert entry["hash"] == chain_hash(previous, entry)
    assert busy.json("audit", "verify")["head"] == f"6:{entries[-1]['hash']}"


@pytest.mark.parametrize("statement, words", [
    ("UPDATE audit SET actor = 'bob' WHERE id = 4", "entry 4 was changed"),
    ("UPDATE audit SET is_drill = 1 WHERE id = 5", "entry 5 was changed"),
    ("DELETE FROM audit WHERE id = 3", "entry 3 is missing"), ("DELETE FROM audit WHERE id > 4", "its tail was cut"),
])
def test_an_edit_or_a_gap_is_found(busy, statement, words):
    tamper(busy, statement)

    assert words in busy.refit("audit", "verify", status=1).stdout


def test_a_tail_that_was_cut_with_care_is_found_by_an_earlier_head(busy):
    head = busy.json("audit", "verify")["head"]
    tamper(busy, "DELETE FROM audit WHERE id > 3",
           "UPDATE fleet SET audit_count = 3, audit_hash = (SELECT hash FROM audit WHERE id = 3)")
    busy.refit("audit", "verify")

    assert "its tail was cut" in busy.refit("audit", "verify", "--head", head, status=1).stdout
    for name in "abcd":
        busy.refit("channel", "create", name)
    assert "not the one that the earlier head" in busy.refit("audit", "verify", "--head", head, status=1).stdout


def test_an_incident_keeps_its_notes_as_text(coordinator):
    coordinator.refit("incident", "open", "Odd <b>traffic</b>")
    coordinator.refit("incident", "note", "a | b\n# [click](https://example.com)")
    coordinator.refit("incident", "close", "nothing")
    coordinator.restart()

    text = coordinator.refit("incident", "show", "1", "--markdown").stdout

    assert text.startswith("# Incident 1: Odd \\<b\\>traffic\\</b\\>\n") and "- Resolution: nothing\n" in text
    assert "| admin | note | incident | a \\| b \\# \\[click\\](https\\://example.com) |\n" in text
    assert "no incident is open" in coordinator.refit("incident", "note", "late", status=1).stderr


def test_a_bad_alarm_rule_is_refused_at_start(coordinator):
    coordinator.kill()
    coordinator.configure(alarm_rules={"decoy-used": "freeze"})

    assert "quarantine-node" in run("refit-coordinator", "--config", coordinator.config, status=2).stderr


def add_entries(coordinator, ages_in_days):
    """Behind its back, and soundly chained. The tenth is on the first incident's timeline."""
    head, rows, now = coordinator.get("/v1/audit")["head"], [], int(time.time())
    for days in ages_in_days:
        seconds = now - days * 86400
        entry = {"id": head["id"] + 1, "incident": int(len(rows) == 9), "drill": False, "actor": "ana", "action": "act",
                 "subject": "", "detail": "", "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))}
        head = {"id": entry["id"], "hash": chain_hash(head["hash"], entry)}
        rows.append(f"({head['id']}, {seconds * 10**6}, 'ana', 'act', '', '', {entry['incident']}, 0, '{head['hash']}')")
    tamper(coordinator, f"INSERT INTO audit VALUES {','.join(rows)}", "UPDATE audit SET time_usec = 1 WHERE actor != 'ana'",
           f"UPDATE fleet SET audit_count = {head['id']}, audit_hash = '{head['hash']}'")


@pytest.mark.parametrize("old, young, pruned", [(2500, 102_000, 2000), pytest.param(101_500, 0, 1000, marks=pytest.mark.slow)])
def test_old_entries_are_pruned_but_not_the_newest_or_an_incidents(coordinator, old, young, pruned):
    coordinator.refit("incident", "open", "Kept")
    early_head = coordinator.json("audit", "verify")["head"]

    add_entries(coordinator, [731] * old + [729] * young)

    until(lambda: coordinator.get("/v1/audit?limit=1")["base"]["id"] == pruned)
    assert coordinator.json("audit", "verify")["fault"] is None
    assert [entry["id"] for entry in coordinator.get("/v1/audit?limit=3")["entries"]] == [2, 12, pruned + 1]
    assert "and the earlier head with it" in coordinator.refit("audit", "verify", "--head", early_head, status=1).stdout


def test_a_start_that_was_cut_with_care_is_found(busy):
    tamper(busy, "UPDATE fleet SET audit_base = 3, audit_base_hash = (SELECT hash FROM audit WHERE id = 3)",
           "DELETE FROM audit WHERE id <= 3")

    assert "its start was cut" in busy.refit("audit", "verify", status=1).stdout
