"""What programs count on in a container is there in a sandbox."""
import pytest

from tests.e2e.harness import until


@pytest.fixture(scope="module")
def box(brokering):
    brokering.create("ordinary", memory_mib=192, disk_mib=64)
    return lambda script, **options: brokering.shell("ordinary", script, **options)


def test_a_server_left_in_the_background_serves_and_its_output_can_be_read(brokering, box):
    box("nohup python3 -u -m http.server 8000 & echo started")
    [task] = brokering.json("sandbox", "tasks", "ordinary")["tasks"]

    until(lambda: box("curl -s -o /dev/null -w '%{http_code}' localhost:8000/", status=None) == "200")

    until(lambda: '"GET / HTTP/1.1" 200' in brokering.refit("sandbox", "logs", "ordinary", task["task"]).stderr)
    assert task["state"] == "background" and "http.server" in task["command"]
    brokering.refit("sandbox", "kill", "ordinary", task["task"])
    until(lambda: brokering.json("sandbox", "tasks", "ordinary")["tasks"] == [])


def test_a_folder_of_the_image_can_be_renamed(box):
    assert box("""python3 -c "import os; os.rename('/usr/share/perl5', '/usr/share/moved')"; ls /usr/share/moved""")


def test_the_root_is_real_and_has_the_images_folders_in_run(box):
    assert box("stat -c %a /run/lock; flock /var/lock/x echo locked; readlink /proc/1/root;"
               "grep -c ' / / ' /proc/self/mountinfo").split() == ["1777", "locked", "/", "1"]


def test_its_names_resolve_and_a_login_has_its_variables(box):
    assert box("hostname -i; getent ahostsv4 app.localhost | head -n 1 | cut -d' ' -f1; echo $LANG $SHELL $LOGNAME $HOSTNAME"
               ).split() == ["198.19.255.254", "127.0.0.1", "C.UTF-8", "/bin/bash", "root", "ordinary"]


def test_a_names_address_passes_a_guard_against_inner_ones(box):
    assert box("""python3 -c "import ipaddress, socket
print(ipaddress.ip_address(socket.gethostbyname('www.example.com')).is_global)" """) == "True\n"


def test_an_upload_makes_its_folders_and_each_failure_has_its_own_code(brokering, box):
    def code(method, query, body=None, name="ordinary"):
        status, reply = brokering.coordinator.request(method, f"/v1/sandboxes/{name}/files?{query}", body)
        return status, reply["error"]["code"] if status >= 400 else None

    assert code("PUT", "path=/new/folders/file", b"text") == (200, None) and box("cat /new/folders/file") == "text"
    assert code("GET", "path=/absent") == (404, "no-such-file")
    assert code("GET", "path=/absent", name="absent") == (404, "not-found")
    assert code("PUT", "path=/etc/file&user=nobody", b"text") == (403, "permission-denied")
    assert code("PUT", "path=/large", b"x" * 2**26) == (507, "disk-full")


def test_running_out_of_memory_is_told_from_a_kill(brokering, box):
    def run(*arguments):
        return brokering.refit("sandbox", *arguments, status=137)

    greedy = ["python3", "-c", "b'x' * 170 * 2**20 + b'y'"]
    assert "ran out of memory" in run("exec", "ordinary", "--", *greedy).stderr
    assert run("exec", "ordinary", "--", "sh", "-c", "kill -9 $$").stderr == ""
    task = brokering.refit("sandbox", "exec", "ordinary", "--detach", "--", *greedy).stdout.strip()
    assert '"cause":"out-of-memory"' in run("wait", "ordinary", task, "--json").stdout
    until(lambda: any(event["kind"] == "out-of-memory" for event in brokering.get("/v1/events?after=0")["events"]))


def test_a_program_that_needs_the_containers_profile_leads_to_it(brokering, box):
    assert "--profile containers" in brokering.refit("sandbox", "exec", "ordinary", "--", "unshare", "--user", "true",
                                                     status=1).stderr
