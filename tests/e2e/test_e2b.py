"""E2B's API at an edge, with no SDK. On real VMs."""
import gzip
import os
import time

import pytest

from tests.e2e.attached import await_refusal
from tests.e2e.e2b_client import Client, form, outcome, output_of
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import until

FORM = "multipart/form-data; boundary=edge"


@pytest.fixture(scope="module")
def world(root):
    with running_fleet() as fleet:
        fleet.coordinator.call("PUT", "/v1/policies/web", {"allow": ["*.example.com", "git.example.net:22"]})
        fleet.refit("tenant", "set", "team", "--policy=web", "--image=default")
        fleet.add_agent()
        fleet.edge = fleet.add_edge()
        yield fleet


def name_of(request):
    return f"key-{abs(hash(request.node.name))}"


def connect(fleet, name, *options):
    token = fleet.json("token", "create", name, "--role=runner", *options)["token"]
    variables = fleet.json("e2b", "env", "--memory=128M", "--disk=64M", *["--policy=web"] * bool(options), token=token)
    assert variables["E2B_API_URL"] == f"http://127.0.0.1:{fleet.edge.preview_port}"
    return Client(fleet.edge, variables["E2B_API_KEY"])


@pytest.fixture
def client(world, request):
    yield connect(world, name_of(request), "--tenant=team")
    for sandbox in world.get("/v1/sandboxes")["sandboxes"]:
        world.refit("sandbox", "rm", sandbox["id"])
    assert world.edge.process.poll() is None, world.edge.log()


def test_a_command_outlives_its_client_a_rollout_and_a_pause(client, world):
    box = client.create(envVars={"A": "b"})
    assert box.run("echo $A; echo c >&2; exit 3") in [(b"b\nc\n", 3), (b"c\nb\n", 3)]
    assert box.run("head -c 3000000 /dev/zero") == (bytes(3000000), 0)
    [refusal] = box.stream("/process.Process/Start", process={"cmd": "true", "cwd": "/absent"})
    assert refusal["error"]["code"] == "invalid_argument" and "/absent" in refusal["error"]["message"]

    first = box.start("echo $$; while read line; do echo got $line; done; exit 7", tag="loop")
    pid = next(first)["start"]["pid"]
    assert output_of(next(first)) == b"%d\n" % pid
    first.close()
    assert [(each["pid"], each["tag"], each["config"]["cmd"]) for each in box.call("List")[1]["processes"]] == [
        (pid, "loop", "sh")]

    again = box.stream("/process.Process/Connect", process={"tag": "loop"})
    assert next(again) == {"start": {"pid": pid}}
    assert world.roll_out(world.kernels.new)["carried"] == 1
    assert [box.control("POST", "/pause")[0] for _ in "12"] == [204, 409] and box.ask("GET", "/health")[0] == 502
    world.refit("sandbox", "update", box.id, "--ttl=1s")
    until(lambda: world.sandbox(box.id)["expires"] is None)
    assert box.control("GET")[1]["state"] == "paused"
    assert box.control("POST", "/connect", {"timeout": 600})[0] == 201 and box.ask("GET", "/health")[0] == 204
    assert box.feed(pid, b"x" * 300000 + b"\n")[0] == box.call("CloseStdin", process={"pid": pid})[0] == 200
    assert outcome(again) == (b"got " + b"x" * 300000 + b"\n", 7)
    assert box.feed(pid, b"late")[1]["code"] == box.call("SendSignal", process={"pid": pid}, signal=9)[1]["code"] == "not_found"

    terminal = box.start("read line; stty size", pty={"size": {"rows": 5, "cols": 6}})
    pid = next(terminal)["start"]["pid"]
    box.call("Update", process={"pid": pid}, pty={"size": {"rows": 30, "cols": 100}})
    box.feed(pid, b"\n")
    assert outcome(terminal) == (b"\r\n30 100\r\n", 0)


def test_files_are_written_listed_watched_and_signed(client):
    box, data = client.create(), os.urandom(400000) + b"\r\n--edg"
    assert [box.call("MakeDir", path="~/a/b")[0] for _ in "12"] == [200, 409]
    watcher = box.call("CreateWatcher", path="a", recursive=True)[1]["watcherId"]
    changes = box.stream("/filesystem.Filesystem/WatchDir", path="a", includeEntry=True)
    assert next(changes) == {"start": {}}

    status, written = box.ask("POST", "/files", gzip.compress(form(("a/b/one", data), ("a/t%22wo", b""))), Content_Type=FORM,
                              Content_Encoding="gzip", X_Metadata_Colour="red")
    assert (status, [each["path"] for each in written]) == (200, ["/root/a/b/one", '/root/a/t"wo'])
    assert box.ask("GET", "/files?path=a/b/one") == (200, data) and box.ask("GET", "/files?path=none")[0] == 404
    assert next(changes)["filesystem"]["entry"]["metadata"] == {"colour": "red"}
    assert box.call("GetWatcherEvents", watcherId=watcher)[1]["events"][0] == {"name": "b/one", "type": "EVENT_TYPE_CREATE"}

    for cut, encoding in [(form(("a/b/one", b"half"))[:-12], "identity"),
                          (gzip.compress(form(("a/b/one", data)))[:-999], "gzip")]:
        assert box.ask("POST", "/files", cut, Content_Type=FORM, Content_Encoding=encoding)[0] == 400
    assert box.call("Move", source="a/b/one", destination="a/c/one")[1]["entry"]["size"] == str(len(data))
    assert [each["name"] for each in box.call("ListDir", path="a", depth=2)[1]["entries"]] == ["b", "c", "one", 't"wo']

    host, url = f"49983-{box.id}.localhost", box.signed_url("a/c/one", "read", int(time.time()) + 600)
    assert client.ask("GET", url, host=host) == (200, data)
    for method, wrong in [("GET", url.replace("one", "two")), ("POST", url), ("GET", box.signed_url("a/c/one", "read", 1)),
                          ("GET", "/files?path=a/c/one")]:
        assert client.ask(method, wrong, host=host, Content_Type="application/octet-stream")[0] == 401

    assert [box.call("Remove", path="a")[0] for _ in "12"] == [200, 200] and box.call("Stat", path="a")[0] == 404
    assert "was removed" in list(changes)[-1]["error"]["message"]


def test_a_key_reaches_only_its_own_and_ends_with_its_token(client, world, request):
    box = client.create(metadata={"a b": "c&d"}, network={"allowPublicTraffic": False, "maskRequestHost": "inner:${PORT}"})
    other, stranger = client.create(), connect(world, "stranger")
    listed = client.control("GET", "/v2/sandboxes?metadata=a%252520b%3Dc%252526d")[1]
    assert [each["sandboxID"] for each in listed] == [box.id]
    assert [each["sandboxID"] for each in client.control("GET", "/v2/sandboxes?limit=1")[1]] == [other.id]
    assert stranger.control("GET", "/v2/sandboxes") == (200, [])
    assert stranger.control("DELETE", f"/sandboxes/{box.id}")[0] == 404
    assert box.ask("GET", "/health", E2b_Sandbox_Id=other.id)[0] == 401
    assert Client(world.edge, "e2b_00").control("GET", "/sandboxes")[0] == 401
    assert world.coordinator.request("GET", f"/v1/sandboxes/{box.id}", token=box.headers["X_Access_Token"])[0] == 401

    for each in box, other:
        each.ask("POST", "/files", form(("/www/cgi-bin/env", b"#!/bin/sh\nprintf 'A: b\\r\\n\\r\\n'; env")), Content_Type=FORM)
        each.run("cd /www; chmod +x cgi-bin/env; httpd")
    key = box.described["trafficAccessToken"]

    def visit(sandbox, **headers):
        return client.ask("GET", "/cgi-bin/env", host=f"80-{sandbox.id}.localhost", **headers)

    status, seen = visit(box, E2b_Traffic_Access_Token=key)
    assert (status, visit(box)[0], visit(other)[0]) == (200, 403, 200)
    assert b"HTTP_HOST=inner:80\n" in seen and key.encode() not in seen

    running = box.start("sleep 999")
    next(running)
    world.refit("token", "revoke", name_of(request))
    assert "revoked" in next(running)["error"]["message"] and box.ask("GET", "/health")[0] == 401
    await_refusal(lambda: visit(box, E2b_Traffic_Access_Token=key)[0], 403)


def test_network_settings_only_narrow_the_policy(client):
    def resolves(box):
        names = ["a.example.com", "b.example.com", "git.example.net", "example.org"]
        return [name for name in names if b"28.0." in box.run(f"nslookup -type=a {name}")[0]]

    box = client.create(network={"denyOut": ["0.0.0.0/0"], "allowOut": ["a.example.com", "example.org"]})
    assert resolves(box) == ["a.example.com"]
    assert box.control("GET")[1]["network"]["allowOut"] == ["a.example.com", "example.org"]

    box.control("PUT", "/network", {"denyOut": ["a.example.com", "2001:db8::/32"]})
    until(lambda: resolves(box) == ["b.example.com", "git.example.net"])
    box.control("PUT", "/network", {"allow_internet_access": False})
    until(lambda: resolves(box) == [])


def test_a_timeout_ends_or_pauses_and_use_can_wake(client, world):
    ending, pausing = client.create(), client.create(autoPause=True, autoResume={"enabled": True})
    pausing.run("echo kept >/dev/shm/mark")
    for box in ending, pausing:
        assert box.control("POST", "/timeout", {"timeout": 0})[0] == 204

    until(lambda: ending.control("GET")[0] == 404 and world.sandbox(pausing.id)["expires"] is None)
    assert world.sandbox(pausing.id)["state"] == "paused" and pausing.run("cat /dev/shm/mark") == (b"kept\n", 0)
    assert world.sandbox(pausing.id)["expires"]


@pytest.mark.parametrize("method, path, body, status, words", [
    ("POST", "/sandboxes", {"templateID": "absent"}, 404, "absent"),
    ("POST", "/sandboxes", {"templateID": "default", "volumeMounts": [{}]}, 501, "volumeMounts"),
    ("POST", "/sandboxes", {"templateID": "default", "network": {"rules": {"a": []}}}, 501, "rules"),
    ("POST", "/sandboxes", {"templateID": "default", "network": {"denyOut": ["no rule"]}}, 400, "no rule"),
    ("POST", "/sandboxes", {"templateID": "default", "network": {"maskRequestHost": "a\r\nb: c"}}, 400, "host name"),
    ("POST", "/sandboxes", {"templateID": "default", "metadata": {"a": "b" * 5000}}, 400, "metadata"),
    ("POST", "/sandboxes", {"templateID": "default", "network": {"allowOut": ["example.com"]}}, 501, "denyOut"),
    ("POST", "/sandboxes", b"{", 400, "the request"),
    ("POST", "/sandboxes", b" " * 200000, 400, "limit"),
    ("GET", "/v2/sandboxes?state=asleep", None, 400, "state"),
    ("GET", "/volumes", None, 501, "/volumes"),
], ids=range(11))
def test_what_is_wrong_or_not_supported_is_named(client, method, path, body, status, words):
    answer = client.control(method, path, body)
    assert answer[0] == answer[1]["code"] == status and words in answer[1]["message"], answer
