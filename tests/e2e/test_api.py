"""The coordinator's API, with no VMs."""
import json
import re
import sqlite3
import socket
import ssl
import subprocess
import urllib.parse

import jsonschema
import pytest

from tests.e2e.harness import Coordinator, refit, run, until
from tests.e2e.openapi import OPERATIONS, check_reply
from tests.e2e.test_rollout import FORGERIES, another_kernel
from tests.places import TOP


def make_token(coordinator, role, name=None, **request):
    return coordinator.call("POST", "/v1/tokens", {"name": name or f"a-{role}", "role": role, **request})["token"]


def dump(coordinator):
    with sqlite3.connect(f"file:{coordinator.state}/refit.db?mode=ro", uri=True) as database:
        return list(database.iterdump())


def test_the_description_lists_exactly_the_routes():
    source = "".join(path.read_text() for path in [*(TOP / "coordinator/api").glob("*.c"), TOP / "lib/edge/task-routes.c"])

    assert (set(re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)"', source))
            == {(method, re.sub(r"\{\w+\}", "*", path)) for method, path in OPERATIONS})


def test_each_route_has_an_operation_id_of_its_own():
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)


def test_each_route_admits_the_roles_that_the_description_gives(coordinator):
    tokens = {role: make_token(coordinator, role) for role in ["viewer", "runner", "operator", "admin"]}
    tokens["join"] = coordinator.call("POST", "/v1/join-tokens", {})["token"]

    for (method, template), operation in OPERATIONS.items():
        path = re.sub(r"\{\w+\}", "nothing", template)
        assert coordinator.request(method, path, token="")[0] == 401
        for role, token in tokens.items():
            status, _ = coordinator.request(method, path, token=token)
            assert (status != 403) == (role in operation["x-roles"]), (method, path, role, status)
            assert status != 500


def test_a_token_ends_when_it_is_revoked_or_expires(coordinator):
    revoked, brief = make_token(coordinator, "viewer", "gone"), make_token(coordinator, "viewer", lifetime_seconds=1)
    coordinator.get("/v1/status", token=revoked)

    coordinator.refit("token", "revoke", "gone")

    assert coordinator.request("GET", "/v1/status", token=revoked)[0] == 401
    until(lambda: coordinator.request("GET", "/v1/status", token=brief)[0] == 401)
    assert not any(brief.split(".")[0].removeprefix("refit_") in line for line in dump(coordinator))


def test_a_lost_admin_token_is_replaced_locally(coordinator):
    lost = coordinator.token
    coordinator.kill()
    assert "already" in run("refit-coordinator", "--config", coordinator.config, "--init", status=1).stderr

    run("refit-coordinator", "--config", coordinator.config, "--recover-admin")
    coordinator.token = (coordinator.state / "admin.token").read_text().strip()
    coordinator.start()

    assert coordinator.request("GET", "/v1/status", token=lost)[0] == 401
    assert [token["role"] for token in coordinator.get("/v1/tokens")["tokens"]] == ["admin"]
    assert (coordinator.state / "admin.token").stat().st_mode & 0o077 == 0


def test_a_token_is_never_sent_to_another_coordinator(coordinator, folder):
    other = Coordinator(folder / "other")

    result = coordinator.refit("status", token=other.token, status=1)

    assert "not the one that issued this token" in result.stderr


@pytest.mark.parametrize("method, path, body, status, words", [
    ("POST", "/v1/sandboxes", b"{", 400, "not valid JSON"),
    ("POST", "/v1/sandboxes", b"[]", 400, "mapping"),
    ("POST", "/v1/sandboxes", b'{"cpus": 1, "cpus": 2}', 400, "duplicate"),
    ("POST", "/v1/sandboxes", b" " * 1_100_000, 413, "1 MiB"),
    ("POST", "/v1/sandboxes", {"memory": 128}, 400, "memory"),
    ("POST", "/v1/sandboxes", {"memory_mib": 1}, 400, "96"),
    ("POST", "/v1/sandboxes", {"cpus": -1}, 400, "cpus"),
    ("POST", "/v1/sandboxes", {"name": "../a"}, 400, "name"),
    ("POST", "/v1/sandboxes", {"labels": {"a": []}}, 400, "labels"),
    ("POST", "/v1/sandboxes", {"image": "absent"}, 404, "absent"),
    ("POST", "/v1/sandboxes", {}, 409, "no node"),
    ("POST", "/v1/rollouts", {"kernel": "9.9.9"}, 404, "9.9.9"),
    ("POST", "/v1/channels", {"name": "stable"}, 409, "stable"),
    ("POST", "/v1/kernels", b"not a bundle", 400, "bundle"),
    ("PUT", "/v1/images/default", b"not a filesystem", 400, "ext4"),
    ("PUT", "/v1/feeds/cna", b"not a feed", 400, "feed"),
    ("POST", "/v1/feeds", {"name": "a", "url": "file:///etc/passwd"}, 400, "url"),
    ("GET", "/v1/latency?clock=sundial", None, 400, "upstream"),
    ("GET", "/v1/nodes?limit=0", None, 400, "limit"),
    ("GET", "/v1/nodes?state=silnt", None, 400, "silent"),
    ("GET", "/v1/nodes?colour=red", None, 400, "colour"),
    ("GET", "/v1/nodes/%ff%0a", None, 404, "node"),
    ("DELETE", "/v1/status", None, 405, "DELETE"),
    ("GET", "/v2/status", None, 404, "/v2/status"),
], ids=lambda value: str(value)[:30])
def test_a_bad_request_is_explained_and_changes_nothing(stocked, method, path, body, status, words):
    before = dump(stocked)

    reply = stocked.request(method, path, body)

    assert reply[0] == status and words in reply[1]["error"]["message"], reply
    assert dump(stocked) == before
    until(lambda: not list((stocked.state / "uploads").iterdir()))


@pytest.mark.parametrize("forge, cause", [forgery for forgery in FORGERIES if forgery[0] != another_kernel])
def test_a_bad_bundle_is_not_published(coordinator, kernels, folder, forge, cause):
    coordinator.configure(trusted_keys=[kernels.public_key])
    coordinator.restart()
    forge(kernels, folder / "forged.bundle")

    for result in [coordinator.refit("kernel", "publish", folder / "forged.bundle", status=None),
                   refit("kernel", "verify", folder / "forged.bundle", "--key", kernels.public_key_file, status=None)]:
        assert result.returncode != 0 and re.search(cause, result.stderr)
    assert coordinator.get("/v1/kernels")["kernels"] == []


def test_what_was_acknowledged_survives_a_kill(stocked, kernels):
    stocked.refit("kernel", "publish", kernels.new)
    stocked.refit("channel", "create", "beta", "--kernel", kernels.new.digest[:8])
    lists = ["/v1/kernels", "/v1/channels", "/v1/images", "/v1/tokens"]
    before = [stocked.get(path) for path in lists]

    stocked.restart()

    assert [stocked.get(path) for path in lists] == before
    assert stocked.get(f"/v1/kernels/{kernels.new.version}/bundle") == kernels.new.path.read_bytes()


def test_two_coordinators_cannot_share_a_state_folder(coordinator):
    assert "is using" in run("refit-coordinator", "--config", coordinator.config, status=1).stderr


def test_curl_can_use_the_api_with_the_certificate(coordinator):
    result = subprocess.run(["curl", "--silent", "--fail", "--noproxy", "*", "--cacert", coordinator.state / "tls.crt",
                             "--header", "@-", coordinator.url + "/v1/coverage"], check=True, capture_output=True,
                            input=f"Authorization: Bearer {coordinator.token}", text=True)

    assert json.loads(result.stdout)["kernels"] == []


def test_a_list_pages_and_filters_while_it_changes(coordinator):
    for number in range(7):
        make_token(coordinator, "viewer", f"wall-{number}")
    page = coordinator.get("/v1/tokens?role=viewer&limit=3")
    names = [token["name"] for token in page["tokens"]]

    coordinator.refit("token", "revoke", "wall-2")
    while page["next"]:
        page = coordinator.get(f"/v1/tokens?role=viewer&limit=3&cursor={urllib.parse.quote(page['next'])}")
        names += [token["name"] for token in page["tokens"]]

    assert names == [f"wall-{number}" for number in range(7)]


def test_a_reply_that_departs_from_the_description_is_caught(coordinator):
    status = coordinator.get("/v1/status")

    for departed in [status | {"more": 1}, status | {"kernels": "none"}, {"fleet": status["fleet"]}]:
        with pytest.raises(jsonschema.ValidationError):
            check_reply("GET", "/v1/status", 200, departed)


@pytest.mark.parametrize("kib", [65, 85, 120, 900])
def test_a_head_that_is_too_long_is_refused_in_json(coordinator, kib):
    (coordinator.folder / "headers").write_text("".join(f"X-Padding-{n}: {'x' * 1000}\n" for n in range(kib + 1)))

    output = subprocess.run(["curl", "-s", "--noproxy", "*", "--cacert", coordinator.state / "tls.crt", "-w", "%{http_code}",
                             "-H", f"@{coordinator.folder}/headers", f"{coordinator.url}/v1/status"],
                            capture_output=True, text=True).stdout

    assert output[-3:] == "431" and "64 KiB" in json.loads(output[:-3])["error"]["message"]


def test_a_client_can_finish_sending_a_head_that_has_been_refused(coordinator):
    """Most read only after that, and a reset would cost them the refusal."""
    context, padding = ssl.create_default_context(cafile=coordinator.state / "tls.crt"), b"X-Padding: " + b"x" * 1000 + b"\r\n"

    with context.wrap_socket(socket.create_connection(("127.0.0.1", coordinator.port), 60), server_hostname="127.0.0.1") as tls:
        tls.sendall(b"GET /v1/status HTTP/1.1\r\n" + padding * 120)
        assert tls.recv(4096).startswith(b"HTTP/1.1 431")
        for _ in range(10):
            assert coordinator.get("/v1/status")
            tls.sendall(padding * 100)


@pytest.mark.parametrize("path", ["traffic?sandbox=", "alarms?sandbox=", "sandboxes?node=", "sandboxes?channel=",
                                  "traffic?policy="])
def test_a_filter_on_something_that_does_not_exist_is_no_empty_list(coordinator, path):
    status, reply = coordinator.request("GET", f"/v1/{path}box-99")

    assert status == 404 and "box-99" in reply["error"]["message"]
