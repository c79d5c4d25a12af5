"""Commands that outlive their clients, and a sandbox's files. On real VMs."""
import json
import subprocess

from tests.e2e.harness import until


def start(fleet, *arguments):
    return fleet.coordinator.start_refit(*arguments, stdin=subprocess.PIPE, bufsize=0)


def test_a_kept_command_is_attached_again_with_what_nobody_saw(fleet):
    fleet.add_agent()
    fleet.create("a")
    script = ("echo one; until [ -e /go ]; do usleep 50000; done; seq 100000; echo two; touch /said; "
              "read line; echo $line; exit 5")
    with start(fleet, "sandbox", "exec", "a", "--keep", "--", "sh", "-c", script) as first:
        assert first.stdout.readline() == b"one\n"
        first.terminate()
    [task] = fleet.json("sandbox", "tasks", "a")["tasks"]
    assert task["state"] == "kept" and task["arguments"] == ["sh", "-c", script]

    until(lambda: fleet.json("sandbox", "tasks", "a")["tasks"][0]["clients"] == 0)
    fleet.shell("a", "touch /go; until [ -e /said ]; do usleep 50000; done")
    again = fleet.refit("sandbox", "attach", "a", task["pid"], input="three\n", status=5)
    assert again.stdout.endswith("99999\n100000\ntwo\nthree\n")
    assert fleet.refit("sandbox", "attach", "a", task["task"], status=5).stdout == ""
    assert "no kept command" in fleet.refit("sandbox", "attach", "a", "0" * 16, status=125).stderr


def test_files_are_listed_moved_removed_and_watched(fleet):
    fleet.add_agent()
    fleet.create("a")
    fleet.shell("a", "mkdir -p /w/old; echo hi >/w/old/file; ln -s old /w/link")
    with start(fleet, "file", "watch", "a", "/w", "--recursive") as watch:
        try:
            assert json.loads(watch.stdout.readline()) == {"watching": "/w"}
            fleet.refit("file", "move", "a", "/w/old", "/w/new")
            fleet.refit("sandbox", "pause", "a")
            fleet.refit("sandbox", "resume", "a")
            fleet.refit("file", "rm", "a", "/w/new/file")
            changes = [json.loads(watch.stdout.readline()) for _ in range(3)]
        finally:
            watch.kill()
    assert [(each["change"], each["name"]) for each in changes] == [
        ("rename", "old"), ("create", "new"), ("remove", "new/file")]

    assert [(each["path"], each["type"], each["target"])
            for each in fleet.get("/v1/sandboxes/a/files/list?path=/w/")["entries"]] == [
        ("/w/link", "link", {"path": "old", "type": None}), ("/w/new", "folder", None)]
    assert "/w/new" in fleet.refit("file", "list", "a", "/", "--depth=2").stdout
    assert "not empty" in fleet.refit("file", "rm", "a", "/w", status=1).stderr
    assert "denied" in fleet.refit("file", "rm", "a", "/w", "-r", "--user=1000", status=1).stderr
    fleet.refit("file", "rm", "a", "/w", "-r")
    assert fleet.coordinator.request("GET", "/v1/sandboxes/a/files/stat?path=/w")[1]["error"]["code"] == "no-such-file"
