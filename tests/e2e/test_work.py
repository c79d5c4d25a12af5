"""Working in a sandbox: commands, copies and connections."""
import base64
import concurrent.futures
import filecmp
import json
import os
import pathlib
import pty
import re
import select
import signal
import socket
import subprocess
import termios

import pytest

from tests.e2e.harness import PATIENCE_SECONDS, free_port, resident_kib, until
from tests.limits import limit, names_figure
from tests.places import TOP


@pytest.fixture
def work(fleet):
    fleet.add_agent()
    fleet.create("a")
    return fleet


def start(fleet, *arguments, **options):
    return fleet.coordinator.start_refit("sandbox", *arguments, **options)


@pytest.mark.lab
def test_exec_passes_on_arguments_input_output_and_status(work):
    result = work.refit("sandbox", "exec", "a", "--", "sh", "-c", 'printf %s "$1"; echo oh >&2; exit 7', "-",
                        "$HOME; 'é'\n", status=7)
    assert (result.stdout, result.stderr) == ("$HOME; 'é'\n", "oh\n")

    data = os.urandom(700_000) + bytes(700_000)
    assert work.shell("a", "cat", input=data, text=False) == data
    assert work.shell("a", "head -c 3", input=data, text=False) == data[:3]
    assert work.shell("a", "cat; echo ended") == "ended\n"
    assert "no-such-program" in work.refit("sandbox", "exec", "a", "no-such-program", status=127).stderr
    work.shell("a", "kill -9 $$", status=128 + 9)

    events = work.refit("sandbox", "exec", "--json", "a", "false", status=1).stdout.splitlines()
    assert "task" in json.loads(events[0]) and json.loads(events[-1]) == {"exit_status": 1}


def test_exec_takes_an_environment_a_folder_a_user_and_a_timeout(work):
    def run(*options, script, **keywords):
        return work.refit("sandbox", "exec", *options, "a", "sh", "-c", script, **keywords)

    work.shell("a", "echo dev:x:1000:100::/tmp:/bin/sh >>/etc/passwd; echo staff:x:50:other,dev >>/etc/group")

    assert run("-e", "A=b=c", "--folder=/etc", script="echo $A $PWD").stdout == "b=c /etc\n"
    assert run("--user=dev", script="echo $(id -u; id -G) $PWD >/dev/stdout").stdout == "1000 100 50 /tmp\n"
    assert run("--user=7:staff", script="echo $(id -u; id -g)").stdout == "7 50\n"
    assert "no user ghost" in run("--user=ghost", script="true", status=126).stderr
    assert "/absent" in run("--folder=/absent", script="true", status=126).stderr

    late = run("--timeout=1s", script="echo early; sleep 77 & sleep 77", status=124)
    assert late.stdout == "early\n" and "out of time" in late.stderr
    assert "77" not in work.shell("a", "ps -o args")


def test_signals_reach_the_command_and_a_vanished_client_ends_it(work):
    command = start(work, "exec", "a", "sh", "-c", "trap 'exit 5' TERM; echo ready; sleep 99 & wait")
    command.stdout.readline()
    command.send_signal(signal.SIGTERM)
    assert command.wait() == 5

    command = start(work, "exec", "a", "sh", "-c", "echo ready; sleep 88")
    command.stdout.readline()
    command.kill()
    until(lambda: "88" not in work.shell("a", "ps -o args"))


def test_a_terminal_has_a_size_echoes_and_interrupts(work):
    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], PATIENCE_SECONDS)[0], f"waited for {text}, and saw {seen}"
            seen += os.read(ours, 1000)

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 100))
    before = termios.tcgetattr(theirs)
    shell = start(work, "exec", "-t", "a", "sh", stdin=theirs, stdout=theirs)
    expect(b"# ")

    os.write(ours, b"stty size; tty\r")
    expect(b"30 100\r\n/dev/pts/")
    os.write(ours, b"while [ \"$(stty size)\" != '40 90' ]; do :; done; echo re''sized\r")
    termios.tcsetwinsize(theirs, (40, 90))
    shell.send_signal(signal.SIGWINCH)
    expect(b"resized\r\n~ # ")

    # The program speaks for itself: a shell loses an interrupt that comes while it starts one.
    os.write(ours, b"cat -n\r")
    expect(b"cat -n\r\n")
    os.write(ours, b"up\r")
    expect(b"1\tup")
    os.write(ours, b"\x03")
    expect(b"# ")
    os.write(ours, b"exit 3\r")

    assert shell.wait(PATIENCE_SECONDS) == 3 and termios.tcgetattr(theirs) == before


def test_several_run_at_once_and_a_stalled_client_costs_bounded_memory(work):
    daemons = [work.coordinator.process.pid, work.agents[0].unprivileged_half()]
    before = sum(map(resident_kib, daemons))
    stalled = start(work, "exec", "a", "dd", "if=/dev/zero", "of=/dev/stdout", "bs=64k")
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as flood:
        deaf = start(work, "exec", "a", "sleep", "999", stdin=flood.stdout)

        script = "touch /run/meet$$; until [ $(ls /run/meet* | wc -l) = 8 ]; do sleep 0.2; done; echo met"
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            assert list(pool.map(lambda _: work.shell("a", script), range(8))) == ["met\n"] * 8

        def written():
            return work.shell("a", "awk '{ print $14, $15 }' /proc/$(pidof dd)/stat")

        until(lambda: written() == written())
        assert sum(map(resident_kib, daemons)) - before < 64 * 1024
        assert stalled.stdout.read(20_000_000) == bytes(20_000_000)
        for process in stalled, deaf, flood:
            process.kill()


def test_an_agents_restart_loses_and_repeats_no_input_or_output(work):
    data = os.urandom(12_000_000)
    command = start(work, "exec", "a", "cat", stdin=subprocess.PIPE)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(lambda: (command.stdin.write(data), command.stdin.close()))
        output = b""
        for _ in range(3):
            output += command.stdout.read(1_000_000)
            work.agents[0].restart()
        output += command.stdout.read()

    assert command.wait() == 0 and output == data


def test_a_coordinators_restart_ends_only_the_commands_of_clients_that_cannot_resume(work):
    work.refit("sandbox", "exec", "--detach", "a", "sleep", "1001")
    resuming = start(work, "exec", "a", "--", "sh", "-c", "echo; exec sleep 1003")
    resuming.stdout.readline()
    plain = subprocess.Popen(["curl", "-sSk", "--noproxy", "*", "-H", f"Authorization: Bearer {work.coordinator.token}", "-d",
                              '{"command": ["sleep", "1002"]}', f"{work.coordinator.url}/v1/sandboxes/a/exec"])
    until(lambda: "sleep 1002" in work.shell("a", "ps"))

    work.coordinator.restart()

    assert plain.wait() != 0
    until(lambda: "sleep 1002" not in work.shell("a", "ps"))
    assert "sleep 1001" in (processes := work.shell("a", "ps")) and "sleep 1003" in processes
    work.shell("a", "kill $(pidof sleep | tr ' ' '\\n' | sort -n | tail -n 1)")
    assert resuming.wait(60) == 143


def test_a_detached_task_is_waited_for_read_and_killed(work):
    def detach(script, *options):
        return work.refit("sandbox", "exec", "--detach", *options, "a", "sh", "-c", script).stdout.strip()

    task = detach("echo one; echo oh >&2; until [ -e /run/go ]; do sleep 0.1; done; echo two; exit 4")
    endless, brief = detach("sleep 999"), detach("sleep 999", "--timeout=1s")
    work.coordinator.restart()
    follower = start(work, "logs", "a", task, "--follow")
    assert follower.stdout.readline() == b"one\n"

    work.shell("a", "touch /run/go")
    work.refit("sandbox", "wait", "a", task, status=4)
    assert (follower.stdout.read(), follower.wait()) == (b"two\n", 0)
    work.refit("sandbox", "wait", "a", brief, status=124)
    work.refit("sandbox", "kill", "a", endless, "--signal=kill")
    work.refit("sandbox", "wait", "a", endless, status=137)

    cut_off = detach("sleep 999")
    work.refit("sandbox", "stop", "a")
    work.refit("sandbox", "start", "a")
    logs = work.refit("sandbox", "logs", "a", task)
    assert (logs.stdout, logs.stderr) == ("one\ntwo\n", "oh\n")
    assert "rebooted" in work.refit("sandbox", "wait", "a", cut_off, status=125).stderr
    assert "no task" in work.refit("sandbox", "logs", "a", "absent", status=1).stderr


def test_a_sandbox_runs_only_so_many_commands_and_keeps_only_so_much_console(work):
    def detach(_):
        return work.coordinator.request("POST", "/v1/sandboxes/a/exec", {"command": ["sleep", "999"], "detach": True})

    def attach(_):
        return work.coordinator.request("POST", "/v1/sandboxes/a/exec", {"command": ["sh", "-c", script]})[1]

    # Each says how many are running, once as many as may run have met.
    most = limit("TASKS_MAX")
    script = (f"cd /run; : >t$$; until set -- t[0-9]*; [ -e met ] || [ $# -ge {most} ]; do sleep 1; done; "
              "sleep 1; set -- t[0-9]*; echo $#; : >met; rm t$$")
    with concurrent.futures.ThreadPoolExecutor(most + 1) as pool:
        outputs = [re.search(rb'"stdout":"(.*?)"', events)[1] for events in pool.map(attach, range(most + 1))]
        assert max(int(base64.b64decode(output)) for output in outputs) == most

        work.shell("a", f"head -c {limit('CONSOLE_TAIL_SIZE') + 1000} /dev/zero | tr '\\0' x >/dev/console")
        [refusal] = [reply for status, reply in map(detach, range(most + 1)) if status != 200]
        assert names_figure(refusal["error"]["message"], "TASKS_MAX")

    work.refit("incident", "quarantine", "a")
    work.await_state("a", "frozen")
    assert work.get("/v1/sandboxes/a/exhibits/console")["size"] == limit("CONSOLE_TAIL_SIZE")


@pytest.mark.lab
def test_a_tree_is_copied_in_and_out(work, folder):
    tree = folder / "tree"
    (tree / "empty").mkdir(parents=True)
    (tree / ("é " + "n" * 150)).write_bytes(os.urandom(300_000))
    (tree / "run").write_text("#!/bin/sh\necho ran\n")
    (tree / "run").chmod(0o755)
    (tree / "link").symlink_to("/etc/passwd")
    os.link(tree / "run", tree / "same")

    work.refit("sandbox", "cp", tree, "a:/root")
    work.refit("sandbox", "cp", tree / "run", "a:/bin/renamed")
    assert work.shell("a", "tree/same; renamed") == "ran\nran\n"

    work.refit("sandbox", "cp", "a:tree", folder / "back")
    work.refit("sandbox", "cp", "a:/root/tree/link", folder)
    subprocess.run(["diff", "--recursive", "--no-dereference", tree, folder / "back"], check=True)
    assert (folder / "back/run").samefile(folder / "back/same") and not (folder / "link").is_symlink()

    assert "No such file" in work.refit("sandbox", "cp", "a:/absent", folder, status=1).stderr
    work.refit("sandbox", "cp", tree, "a:/absent/below")
    assert work.shell("a", "/absent/below/run") == "ran\n"
    (folder / "large").write_bytes(os.urandom(40 << 20))
    assert "No space" in work.refit("sandbox", "cp", folder / "large", "a:", status=1).stderr


def test_a_copy_reads_files_that_have_no_size(work, folder):
    work.refit("sandbox", "cp", "a:/proc/meminfo", folder)
    work.refit("sandbox", "cp", "a:/sys/class/net/lo/mtu", folder)
    work.refit("sandbox", "cp", "/proc/version", "a:/root")

    assert (folder / "meminfo").read_text().startswith("MemTotal:") and (folder / "mtu").read_text() == "65536\n"
    assert work.shell("a", "cat /root/version") == pathlib.Path("/proc/version").read_text()


def test_a_copy_names_what_it_skips(work, folder):
    (folder / "tree").mkdir()
    (folder / "tree/file").touch()
    os.mkfifo(folder / "tree/pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "tree/socket"))

    inwards = work.refit("sandbox", "cp", folder / "tree", "a:/root")
    work.shell("a", "mkfifo tree/queue; mknod tree/device c 1 3")
    outwards = work.refit("sandbox", "cp", "a:tree", folder / "back")

    assert sorted(re.findall(r"skipped tree/(\w+)", inwards.stderr)) == ["pipe", "socket"]
    assert sorted(re.findall(r"skipped tree/(\w+)", outwards.stderr)) == ["device", "queue"]
    assert os.listdir(folder / "back") == ["file"]
    assert "not a file" in work.refit("sandbox", "cp", "a:tree/queue", folder, status=2).stderr


def test_a_copy_keeps_holes(work, folder):
    (folder / "tree").mkdir()
    with (folder / "tree/sparse").open("wb") as file, (folder / "tree/hollow").open("wb") as hollow:
        for offset in 1 << 20, 40 << 20:
            file.seek(offset)
            file.write(b"data")
        file.truncate(64 << 20)
        hollow.truncate(64 << 20)

    # Each is twice the size of the sandbox's disk.
    work.refit("sandbox", "cp", folder / "tree", "a:/root")
    work.refit("sandbox", "cp", "a:tree", folder / "back")

    for name in "sparse", "hollow":
        assert filecmp.cmp(folder / "tree" / name, folder / "back" / name, shallow=False)
        assert (folder / "back" / name).stat().st_blocks * 512 < 1 << 20


@pytest.mark.parametrize("mib", [144, pytest.param(1024, marks=pytest.mark.slow)])
def test_more_than_a_guests_memory_is_copied_in_and_out(fleet, folder, mib):
    fleet.add_agent()
    fleet.create("a", disk_mib=1200)
    with (folder / "large").open("wb") as file:
        for _ in range(mib // 16):
            file.write(os.urandom(16 << 20))

    fleet.refit("sandbox", "cp", folder / "large", "a:", timeout=1200)
    fleet.refit("sandbox", "cp", "a:large", folder / "back", timeout=1200)

    assert filecmp.cmp(folder / "large", folder / "back", shallow=False)


def test_forward_reaches_a_server_in_the_guest(work):
    work.shell("a", "mkdir www; echo page >www/index.html; cp /bin/busybox www; httpd -p 127.0.0.1:80 -h www")
    work.refit("sandbox", "exec", "-d", "a", "nc", "-ll", "-p", "7", "-e", "wc", "-c")
    ports = {inside: free_port() for inside in [80, 7, 9]}
    forwarders = [start(work, "forward", "a", f"{local}:{inside}") for inside, local in ports.items()]
    assert all(b"Forwarding" in each.stdout.readline() for each in forwarders)

    fetched = subprocess.run(["curl", "--silent", "--parallel", f"http://127.0.0.1:{ports[80]}/busybox"], capture_output=True)
    assert fetched.stdout == pathlib.Path("/bin/busybox").read_bytes()
    with socket.create_connection(("127.0.0.1", ports[7])) as connection:
        connection.sendall(bytes(500_000))
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile().read() == "500000\n"
    with socket.create_connection(("127.0.0.1", ports[9])) as connection:
        assert connection.recv(1) == b""

    for each in forwarders:
        each.kill()


def test_the_manuals_loop_works_with_curl_alone(fleet, folder):
    fleet.add_agent()
    section = (TOP / "docs/sandboxes.md").read_text().partition("## With curl alone")[2]
    script = "\n".join(re.findall(r"^    (.*)", section, re.MULTILINE))
    (folder / "tls.crt").symlink_to(fleet.coordinator.state / "tls.crt")
    (folder / "job.sh").write_text("echo working; echo done >result.txt")

    output = subprocess.run(["bash", "-e", "-c", script], env=fleet.coordinator.environment() | {"PATH": os.environ["PATH"]},
                            cwd=folder, check=True, capture_output=True, text=True).stdout

    assert "working\n" in output and (folder / "result.txt").read_text() == "done\n"
    until(lambda: not fleet.get("/v1/sandboxes")["sandboxes"])


def test_developer_tools_work_in_debian_and_a_package_outlasts_a_swap(fleet, kernels, debian, folder):
    fleet.add_agent()
    fleet.refit("image", "import", debian, "--name=debian", timeout=900)
    fleet.create("a", image="debian", memory_mib=384, disk_mib=256)
    package = folder / "package"
    (package / "DEBIAN").mkdir(parents=True)
    (package / "DEBIAN/control").write_text("Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: a@example.com\n"
                                            "Description: greets\n")
    fleet.refit("sandbox", "cp", package, "a:")

    output = fleet.shell("a", """set -e
        echo 'int puts(const char *); int main(void) { puts("hello"); }' >greet.c
        mkdir -p package/usr/bin; gcc -o package/usr/bin/greet greet.c
        git init -q .; git add greet.c; git -c user.name=a -c user.email=a@example.com commit -qm first; git log --format=%s
        python3 -c 'import socket; s = socket.create_server(("::", 80), family=socket.AF_INET6)
socket.create_connection(("::1", 80)); print(s.accept()[1][0], socket.gethostbyname("localhost"))'
        dpkg-deb -Znone --build package greet.deb >/dev/null; dpkg --install greet.deb >/dev/null""")
    assert output == "first\n::1 127.0.0.1\n"

    assert fleet.roll_out(kernels.new)["state"] == "done"
    assert fleet.shell("a", "uname -r; greet; dpkg-query -W greet") == f"{kernels.new.release}\nhello\ngreet\t1\n"


def test_a_copy_that_cannot_be_made_destroys_nothing_and_hangs_nothing(work, folder):
    (folder / "large").write_bytes(b"x" * (40 << 20))
    (folder / "precious").write_text("kept")
    work.shell("a", "mkdir /root/tree && mkfifo /root/pipe && echo kept >/root/note")

    assert "not a folder" in work.refit("sandbox", "cp", "a:/root/tree", folder / "precious", status=1).stderr
    assert "not a file" in work.refit("sandbox", "cp", folder / "precious", "a:/root/pipe", status=1).stderr
    assert "space" in work.refit("sandbox", "cp", folder / "large", "a:/root/note", status=1).stderr
    assert work.coordinator.request("GET", "/v1/sandboxes/a/files?path=/root/pipe")[0] == 409

    assert (folder / "precious").read_text() == "kept"
    assert work.shell("a", "cat /root/note; ls -A /root").split() == ["kept", "note", "pipe", "tree"]
    assert "abc" in work.refit("sandbox", "exec", "-t", "a", "cat", input="abc", timeout=60).stdout
