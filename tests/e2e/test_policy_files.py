"""Policy files as people write them, through `refit policy check`. Nothing here sends a packet."""
import json

import pytest

from tests.e2e.harness import refit, until
from tests.e2e.played import come_online

POLICY = """name: coding-agent
allow:
  - API.Example.com.          # the web's ports
  - "*.example.org"
  - git.example.com:22
  - 192.0.2.0/24:5432
  - bücher.example
deny:
  - uploads.example.org
  - 192.0.2.9
bandwidth: 50Mbit
"""
ALLOWED = ["api.example.com", "Api.Example.COM.:80", "a.b.example.org", "git.example.com:22", "192.0.2.7:5432",
           "xn--bcher-kva.example", "BÜCHER.example", "[::ffff:192.0.2.7]:5432"]
DENIED = ["example.com", "api.example.com:22", "x.api.example.com", "example.org", "badexample.org", "git.example.com",
          "UPLOADS.example.org.", "192.0.2.9:5432", "192.0.2.7", "192.0.3.1:5432"]


@pytest.fixture
def check(tmp_path):
    def check(contents, target, **options):
        (tmp_path / "policy").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return refit("policy", "check", tmp_path / "policy", target, **options)

    return check


def test_rules_match_what_they_say_and_no_more(check):
    assert [target for target in ALLOWED + DENIED if check(POLICY, target, status=None).returncode == 0] == ALLOWED
    check("allow: ['0.0.0.0/0:*']\ndeny: ['*:25']", "192.0.2.1:25", status=1)
    assert "deny uploads.example.org" in check(POLICY, "uploads.example.org:8443", status=1).stdout


@pytest.mark.parametrize("contents", [
    POLICY.replace("\n", "\r\n"), "\ufeff" + POLICY, POLICY.encode("utf-16"), POLICY.replace("allow:", "Allow:"),
    json.dumps({"allow": ["*.example.org"], "deny": ["uploads.example.org"]}, indent="\t"),
], ids=["crlf", "bom", "utf-16", "capitals", "json"])
def test_a_file_is_read_however_it_was_saved(check, contents):
    check(contents, "www.example.org")
    check(contents, "uploads.example.org", status=1)


@pytest.mark.parametrize("line, mend", [
    ("  - https://api.example.com/v1", 'write "api.example.com"'), ("  - api.*.example.com", '"*.example.com"'),
    ("  - git.example.com: 22", "no space"), ("  - example.com:99999", "65535"), ("  - .example.com", '"*.example.com"'),
    ("alow: []", "allow"), ("bandwidth: 50", "50Mbit"), ("  - *.example.com", "quote"),
])
def test_a_mistake_gets_its_line_and_its_mend(check, line, mend):
    message = check(f"allow:\n  - example.com\n{line}\n", "example.com", status=2).stderr

    assert mend in message and ("line 3" in message or ":3" in message)


@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_inner_addresses_need_a_rule_of_their_own(check, mode):
    for address in ["169.254.169.254", "[fe80::1]", "[fd00:ec2::254]", "127.0.0.1", "[::ffff:10.0.0.1]", "100.100.100.200"]:
        check(f"mode: {mode}\nallow: ['*']", address, status=1)
        check(f"mode: {mode}\nallow: ['{address}']", address)


def test_bandwidth_is_read_in_bits_or_bytes_and_what_is_shown_can_be_applied(coordinator, tmp_path):
    for written, meant in {"50Mbit": "50Mbit", "50 Mbps": "50Mbit", "6MB/s": "48Mbit", "1.5 gbit": "1500Mbit"}.items():
        (tmp_path / "policy").write_text(POLICY.replace("50Mbit", written))
        coordinator.refit("policy", "apply", tmp_path / "policy")
        assert coordinator.json("policy", "show", "coding-agent")["bandwidth"] == meant

    shown = coordinator.refit("policy", "show", "coding-agent").stdout
    (tmp_path / "policy").write_text(shown)
    coordinator.refit("policy", "apply", tmp_path / "policy")
    coordinator.restart()

    assert coordinator.refit("policy", "show", "coding-agent").stdout == shown
    assert "coding-agent" in coordinator.refit("policy", "list").stdout


def test_a_change_that_a_silent_node_cannot_hear_is_not_shown_as_done(stocked, play, tmp_path):
    (tmp_path / "policy").write_text(POLICY)
    come_online(play(), stocked, "played")
    stocked.call("PUT", "/v1/policies/closed", {})
    assert stocked.refit("policy", "apply", tmp_path / "policy").stderr == ""
    stocked.call("POST", "/v1/sandboxes", {"name": "a", "policy": "coding-agent"})
    until(lambda: stocked.get("/v1/sandboxes/a")["node_silent"])

    assert "1 sandbox is on a silent node" in stocked.refit("policy", "apply", tmp_path / "policy").stderr
    assert stocked.call("PUT", "/v1/policies/closed", {})["on_silent_nodes"] == 0
    stocked.call("POST", "/v1/sandboxes/a/stop", {})
    assert "is silent" in stocked.refit("sandbox", "update", "a", "--policy=closed", status=1).stderr
    assert stocked.get("/v1/sandboxes/a")["policy"] == "closed"
