"""Tenants beside each other, with a played node or none."""
import contextlib
import csv
import io
import itertools
import re
import socket
import sqlite3
import tarfile
import time

import pytest

from tests.e2e.harness import until
from tests.e2e.openapi import OPERATIONS
from tests.e2e.played import come_online
from tests.e2e.records import Repository
from tests.e2e.test_api import dump
from tests.e2e.test_urgency import send
from tests.limits import limit, names_figure


def add_tenant(coordinator, name, *options):
    coordinator.refit("tenant", "set", name, *options)
    return coordinator.refit("token", "create", f"{name}-ci", "--role=runner", f"--tenant={name}").stdout.strip()


def small_tar(size=1):
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:gz") as archive:
        entry = tarfile.TarInfo("file")
        entry.size = size
        archive.addfile(entry, io.BytesIO(b"x" * size))
    return contents.getvalue()


@pytest.fixture
def node(play, stocked):
    """It has 8 CPUs, 4 GiB of memory and 70 GiB of disk, and stays in touch for ten seconds."""
    played = play()
    played.connect().send(report={"node": {"cpus": 8, "memory_mib": 4096, "disk_mib": 70 * 1024, "accelerator": "KVM",
                                           "known_fields": 2**62 - 2, "known_goals": 255}})
    until(lambda: stocked.get("/v1/nodes/played")["state"] == "online")
    return played


def report(node, coordinator, sandbox, state, kernel="", **fields):
    node.send(report={"sandboxes": [{"id": sandbox["id"], "state": state.upper(), "kernel": kernel, "move": 1, **fields}]})
    until(lambda: coordinator.request("GET", f"/v1/sandboxes/{sandbox['id']}")[1].get("state", "removed") == state)


def create(coordinator, token, name=None, **request):
    return coordinator.request("POST", "/v1/sandboxes", {**({"name": name} if name else {}), **request}, token=token)


def refusal(reply):
    return reply[0], reply[1]["error"]["message"]


def test_no_route_shows_or_changes_anything_of_another_tenants(stocked, node, kernels, folder):
    """Whatever is the first tenant's has "hidden" in its name."""
    records = Repository(folder / "records")
    records.add("CVE-2026-1000")
    stocked.refit("feed", "add", "cna", records)
    stocked.call("PUT", "/v1/policies/hidden-policy", {"allow": ["hidden.example.com"]})
    for name in ["hidden-secret", "shared"]:
        stocked.refit("secret", "set", name, f"--env={name[:6]}", "--host=api.example.com", input="sk-test-one")
    first = add_tenant(stocked, "hidden-co", "--policy=hidden-policy", "--secret=hidden-secret", "--secret=shared")
    second = add_tenant(stocked, "other", "--secret=shared")
    stocked.refit("secret", "set", "shared", "--keep-value", "--attach=hidden-co-ci")
    stocked.call("PUT", "/v1/images/hidden-image", small_tar(), token=first)
    node.send()
    _, box = create(stocked, first, "hidden-box", policy="hidden-policy", secrets=["hidden-secret", "shared"],
                    image="hidden-image", labels={"team": "hidden"})
    for boot in "12":
        report(node, stocked, box, "running", kernels.old.digest, boot=boot * 16, spent={"requests": 7})
    node.send(traffic={"sandbox": box["id"], "lines": [{"host": "hidden.example.com", "rule": "r", "count": 1}]})
    until(lambda: stocked.get("/v1/traffic")["decisions"] and stocked.get("/v1/events?after=0", token=first)["events"])

    tenant_id = stocked.get("/v1/tenants/hidden-co")["id"]
    names = ["hidden-box", "hidden-co@hidden-box", box["id"], "hidden-co", "hidden-co-ci", "hidden-policy", "hidden-secret",
             "hidden-co@hidden-image"]
    fixed = {"kernel": kernels.old.digest, "cve": "CVE-2026-1000", "id": "1", "task": "0" * 16, "exhibit": "disk", "port": "80",
             "digest": stocked.get("/v1/images?tenant=hidden-co")["images"][0]["digest"]}
    bodies = {"exec": {"command": ["true"]}, "connect": {"port": 80}, "hold": {"seconds": 5},
              "resize": {"rows": 1, "columns": 1}, "previews": {"port": 80}, "referrals": {"task": "0" * 16},
              "image": {"name": "saved"}}
    stocked.refit("tenant", "set", "other", "--requests=100000")

    def theirs():
        return [line for line in dump(stocked) if "hidden" in line
                and not re.match(r'INSERT INTO "(tenants|daily_usage)', line)]

    def ask(method, path, body=None):
        status, reply = stocked.request(method, path, body, token=second)
        asked = f"{path} {body}"
        shown = re.findall(rf"hidden[\w.-]*|{box['id']}|{tenant_id}", str(reply))
        assert status < 500 and all(word.rstrip(".") in asked for word in shown), (method, path, reply)
        return status, reply

    before = theirs()
    for (method, template), operation in OPERATIONS.items():
        for name in names if "{name}" in template else [""]:
            path = template.format(name=name, **fixed)
            if (method, template) in [("PUT", "/v1/images/{name}"), ("POST", "/v1/sandboxes")] and "@" not in name:
                continue  # that makes one of its own
            body = None if method in ("GET", "DELETE") else bodies.get(path.rpartition("/")[2], {})
            status, _ = ask(method, path + "?path=/etc/passwd" * ("/files" in path) + "&to=/a" * path.endswith("files/move"),
                            body)
            assert status in (403, 404) or not name, (method, path, status)

        for parameter in operation.get("parameters", []) if method == "GET" and "{name}" not in template else []:
            for name in names if parameter["name"] in ("sandbox", "tenant", "policy") else []:
                assert ask("GET", f"{template.format(**fixed)}?{parameter['name']}={name}")[0] in (403, 404)

    for key, value in [("policy", "hidden-policy"), ("secrets", ["hidden-secret"]), ("image", "hidden-image"),
                       ("image", "hidden-co@hidden-image"), ("tenant", "hidden-co")]:
        assert ask("POST", "/v1/sandboxes", {key: value})[0] == 404
    assert theirs() == before
    assert ask("GET", "/v1/secrets/shared")[1]["sandboxes"] == ask("GET", "/v1/kernels")[1]["kernels"][0]["sandboxes"] == 0
    assert ask("GET", "/v1/events?after=0")[1]["events"] == []
    assert [stocked.get("/v1/coverage", token=token)["total"] for token in (first, second)] == [1, 0]
    assert [stocked.get(f"/v1/latency?tenant={name}")["summary"]["open"] for name in ("hidden-co", "other")] == [1, 0]


def test_each_tenant_has_its_own_names_and_an_operator_can_say_whose(stocked, node):
    first, second = add_tenant(stocked, "acme"), add_tenant(stocked, "bolt")

    made = [create(stocked, token, "dev") for token in (first, second)]
    create(stocked, first, "only")

    assert [(status, box["name"], box["tenant"]) for status, box in made] == [(201, "dev", "acme"), (201, "dev", "bolt")]
    assert stocked.get("/v1/sandboxes/dev",
                       token=second)["id"] == stocked.get("/v1/sandboxes/bolt@dev")["id"] == made[1][1]["id"]
    assert "acme@dev or bolt@dev" in stocked.refit("sandbox", "stop", "dev", status=1).stderr
    assert stocked.get("/v1/sandboxes/only")["tenant"] == "acme"
    assert stocked.call("POST", "/v1/quarantines", {"sandbox": "bolt@dev"})["sandboxes"] == ["bolt@dev"]
    assert "operator" in refusal(stocked.request("DELETE", "/v1/sandboxes/dev", token=second))[1]
    stocked.refit("sandbox", "rm", "--tenant=acme", "--no-wait")
    assert [box["state"] for box in stocked.get("/v1/sandboxes")["sandboxes"]] == ["removing", "removing", "freezing"]


def test_a_token_is_replaced_with_no_gap_and_a_namesake_inherits_nothing(stocked, node):
    old = stocked.refit("token", "create", "ci", "--role=runner").stdout.strip()
    create(stocked, old, "work")
    stocked.refit("token", "revoke", "ci")

    assert "--tenant ci" in stocked.refit("token", "create", "ci", "--role=runner", status=1).stderr
    new = stocked.refit("token", "create", "ci-2", "--role=runner", "--tenant=ci").stdout.strip()
    assert stocked.get("/v1/sandboxes/work", token=new)["tenant"] == "ci"
    assert "still has 1 sandbox" in stocked.refit("tenant", "rm", "ci", status=1).stderr

    stocked.refit("token", "create", "idle", "--role=runner")
    stocked.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", "--attach=idle", input="sk-test-one")
    stocked.refit("token", "revoke", "idle")
    namesake = stocked.refit("token", "create", "idle", "--role=runner").stdout.strip()
    assert stocked.get("/v1/secrets", token=namesake)["secrets"] == []
    stocked.refit("tenant", "rm", "idle")
    assert stocked.request("GET", "/v1/sandboxes", token=namesake)[0] == 401


def test_what_is_taken_from_a_tenant_leaves_its_sandboxes(stocked, node):
    stocked.call("PUT", "/v1/policies/git", {"allow": ["git.example.com"]})
    stocked.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-one")
    token = add_tenant(stocked, "acme", "--policy=git", "--secret=model")
    assert create(stocked, token, "a", policy="git", secrets=["model"])[0] == 201

    stocked.refit("tenant", "set", "acme", "--remove-policy=git", "--remove-secret=model", "--remove-image=default")

    box = stocked.get("/v1/sandboxes/a")
    assert (box["policy"], box["secrets"]) == (None, [])
    assert stocked.request("PATCH", "/v1/sandboxes/a", {"policy": "git"}, token=token)[0] == 404
    assert "no image default" in refusal(create(stocked, token, "b"))[1]
    assert "no policy gti" in stocked.refit("tenant", "set", "acme", "--cpus=1", "--policy=gti", status=1).stderr
    assert stocked.json("tenant", "show", "acme")["quota"]["cpus"] == 200


def test_a_quota_names_itself_and_a_stopped_sandbox_holds_only_its_disk(stocked, node):
    token = add_tenant(stocked, "acme", "--memory=1G", "--sandboxes=2", "--disk=2T")
    _, big = create(stocked, token, "big", memory_mib=1024)

    assert refusal(create(stocked, token, "small")) == (409, "the quota of tenant acme for memory is 1 GiB, of which it uses "
                                                        "1 GiB, and this needs 256 MiB more; remove a sandbox, or have the "
                                                        "quota raised")
    stocked.call("POST", "/v1/sandboxes/big/stop", token=token)
    with send(stocked, "POST", "/v1/sandboxes", token, b"{}") as connection:
        assert re.match(rb"HTTP/1.1 429.*Retry-After: 10.*no-room", connection.makefile("rb").read(), re.DOTALL)

    report(node, stocked, big, "stopped")
    assert [stocked.get("/v1/nodes/played")[key] for key in ("cpus_used", "memory_mib_used", "disk_mib_used")] == [0, 0, 1024]
    status, words = refusal(create(stocked, token, "huge", disk_mib=2**20))
    assert status == 409 and "short of disk" in words and "node list" not in words
    assert create(stocked, token, "small")[0] == 201
    assert "for memory" in refusal(stocked.request("POST", "/v1/sandboxes/big/start", token=token))[1]
    assert "for sandboxes is 2" in refusal(create(stocked, token, "third"))[1]


def test_a_stopped_sandbox_does_not_start_on_a_node_that_has_filled_up(stocked, node):
    _, first = create(stocked, None, "first", memory_mib=3000)
    stocked.call("POST", "/v1/sandboxes/first/stop")
    report(node, stocked, first, "stopped")

    assert create(stocked, None, "second", memory_mib=3000)[0] == 201
    status, words = refusal(stocked.request("POST", "/v1/sandboxes/first/start"))
    assert status == 429 and "short of memory" in words


def test_with_the_default_quota_one_tenant_cannot_fill_a_small_fleet(stocked, node):
    greedy, quiet = add_tenant(stocked, "greedy"), add_tenant(stocked, "quiet")

    replies = [create(stocked, greedy) for _ in range(8)]

    assert [status for status, _ in replies] == [201] * 6 + [409] * 2 and "fair share of the fleet's CPUs" in str(replies[-1])
    assert create(stocked, quiet)[0] == 201


def test_a_tenants_images_are_its_own_and_within_its_quota(stocked, node):
    token = add_tenant(stocked, "acme", "--image-space=5M")
    shared = stocked.get("/v1/images")["images"][0]["digest"]

    own = stocked.call("PUT", "/v1/images/default", small_tar(), token=token)
    create(stocked, token, "a")

    assert own["tenant"] == "acme" and own["digest"] != shared == stocked.get("/v1/images")["images"][1]["digest"]
    assert node.receive(lambda message: message.desired.sandboxes).desired.sandboxes[0].image == own["digest"]
    status, words = refusal(stocked.request("PUT", "/v1/images/large", small_tar(8 << 20), token=token))
    assert status == 413 and "quota for images" in words
    assert "made from image" in refusal(stocked.request("DELETE", "/v1/images/default", token=token))[1]
    assert stocked.request("DELETE", "/v1/images/default", token=add_tenant(stocked, "bolt"))[0] == 403


def test_usage_outlives_sandboxes_tenants_and_a_crash(stocked, node, kernels):
    token = add_tenant(stocked, "acme")
    _, box = create(stocked, token, "a", cpus=2, memory_mib=512)
    node.send(traffic={"sandbox": box["id"], "lines": [{"host": "h", "rule": "r", "bytes_sent": 5, "bytes_received": 9}]})
    report(node, stocked, box, "running", kernels.old.digest, spent={"requests": 3, "money": 2 * 10**9})
    stocked.call("DELETE", "/v1/sandboxes/a")

    # It was last metered two days ago.
    stocked.kill()
    with contextlib.closing(sqlite3.connect(stocked.state / "refit.db")) as database, database:
        database.execute("UPDATE tenants SET metered_usec = metered_usec - 2 * 86400e6, day = day - 2")
        database.execute("DELETE FROM daily_usage")
    stocked.start()
    until(lambda: node.send(report={"sandboxes": [{"id": box["id"], "state": "REMOVED", "move": 1,
                                                   "spent": {"requests": 4, "money": 3 * 10**9}}]})
          or not stocked.get("/v1/sandboxes")["sandboxes"])
    stocked.refit("tenant", "rm", "acme")

    [total] = stocked.json("tenant", "usage", "acme", "--from=2020-01-01")["usage"]
    days = list(csv.DictReader(stocked.refit("tenant", "usage", "--from=2020-01-01", "--by=day", "--csv").stdout.splitlines()))
    assert [total[key] for key in ("sandbox_hours", "cpu_hours", "memory_gib_hours")] == pytest.approx([48, 96, 24], abs=0.1)
    assert [total[key] for key in ("bytes_sent", "bytes_received", "brokered_requests", "money")] == [5, 9, 4, 3]
    assert len(days) == 3 and float(days[1]["sandbox_hours"]) == 24 and days[2]["period"] == time.strftime("%F", time.gmtime())
    page = stocked.get("/v1/usage?from=2020-01-01&by=day&limit=2")
    assert len(page["usage"] + stocked.get(f"/v1/usage?from=2020-01-01&by=day&cursor={page['next']}")["usage"]) == 3
    assert stocked.get("/v1/usage?from=2020-01-01", token=add_tenant(stocked, "acme"))["usage"] == []


def test_one_tenants_commands_leave_room_for_the_others_and_raise_an_alarm(stocked, node):
    greedy, quiet = add_tenant(stocked, "greedy"), add_tenant(stocked, "quiet")
    for token in (greedy, quiet):
        create(stocked, token, "dev")

    def run(token):
        connection = stack.enter_context(send(stocked, "POST", "/v1/sandboxes/dev/exec", token, b'{"command": ["true"]}'))
        return connection.recv(1000)

    with contextlib.ExitStack() as stack:
        heads = [run(greedy) for _ in range(130)]

        assert [head[9:12] for head in heads] == [b"200"] * 128 + [b"429"] * 2 and b"Retry-After: 1" in heads[-1]
        assert run(quiet).startswith(b"HTTP/1.1 200")
        [alarm] = stocked.get("/v1/alarms?kind=over-limit")["alarms"]
        assert (alarm["subject"], alarm["detail"]) == ("tenant greedy", "it is at its limit of 128 for commands and copies")
        assert "refit_over_limit_requests_total 2" in stocked.get("/metrics").decode()
    until(lambda: stocked.get("/v1/tenants/greedy")["used"]["commands"] == 0)


def test_requests_over_the_rate_are_refused_and_the_command_line_waits(stocked):
    token = add_tenant(stocked, "acme", "--requests=1")
    other = stocked.refit("token", "create", "second", "--role=runner", "--tenant=acme").stdout.strip()
    tokens = itertools.cycle([token, other])

    reply = until(lambda: (reply := stocked.request("GET", "/v1/channels", token=next(tokens)))[0] != 200 and reply)

    assert refusal(reply) == (429, "tenant acme is over its limit of 1 requests a second; try again shortly")
    for _ in range(4):
        stocked.refit("channel", "list", token=token)


def test_slow_bodies_and_idle_connections_count_against_their_caller_alone(stocked):
    token = add_tenant(stocked, "acme", "--commands=0", "--connections=0")

    def begin(size):
        connection = stack.enter_context(send(stocked, "GET", "/v1/channels", token, finish=False))
        connection.sendall(f"Content-Length: {size}\r\nExpect: 100-continue\r\n\r\n".encode())
        return connection.recv(1000)[9:12]

    with contextlib.ExitStack() as stack:
        assert [begin(2**20) for _ in range(17)] == [b"100"] * 16 + [b"429"]
        assert {begin(0) for _ in range(limit("CALLER_CONNECTIONS_MAX") - 16)} <= {b"100", b"200"}
        status, words = refusal(stocked.request("GET", "/v1/channels", token=token))
        assert status == 429 and names_figure(words, "CALLER_CONNECTIONS_MAX")
        stocked.get("/v1/status")
    until(lambda: stocked.request("GET", "/v1/channels", token=token)[0] == 200)


def is_open(connection):
    try:
        while connection.recv(4096, socket.MSG_DONTWAIT):
            continue
    except BlockingIOError:
        return True
    except ConnectionError:
        pass
    return False


@pytest.mark.parametrize("port, most", [("port", "API_STRANGERS_MAX"), ("link_port", "LINK_STRANGERS_MAX + 1")])
def test_a_flood_of_strangers_pushes_out_only_its_own(stocked, play, port, most):
    node, address = play(), ("127.0.0.1", getattr(stocked, port))

    with contextlib.ExitStack() as stack:
        slow = stack.enter_context(socket.create_connection(address, source_address=("127.0.0.3", 0)))
        flood = [stack.enter_context(socket.create_connection(address, source_address=("127.0.0.2", 0))) for _ in range(1500)]

        until(lambda: sum(map(is_open, flood)) < limit(most))
        assert is_open(slow) and is_open(flood[-1])
        come_online(node, stocked, "played")


def test_a_stranger_that_trickles_is_dropped_and_a_node_is_not(stocked, node):
    def trickle(connection):
        with contextlib.suppress(ConnectionError):
            connection.send(b"\x01")
        time.sleep(0.5)
        return is_open(connection)

    with socket.create_connection(("127.0.0.1", stocked.port)) as slow:
        slow.send(b"\x16\x03\x01\x3f\x00")
        until(lambda: node.send() or not trickle(slow), 2 * limit("STRANGER_PATIENCE_USEC / USEC_PER_SEC"))

    assert stocked.log().count("has connected") == 1 and stocked.get("/v1/nodes/played")["state"] == "online"


def test_a_stranger_on_the_link_cannot_fill_a_large_frame(stocked):
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"CURVE".ljust(20, b"\0") + bytes(32)

    with socket.create_connection(("127.0.0.1", stocked.link_port)) as stranger:
        stranger.sendall(greeting + b"\x06" + (limit("ZMTP_HANDSHAKE_FRAME_MAX") + 1).to_bytes(8, "big"))
        until(lambda: not is_open(stranger), 10)
