"""Real programs, carried to another branch of Linux and back."""
import pytest

from tests.e2e.harness import until

JAVA = """class Count { public static void main(String[] a) throws Exception {
    for (long i = 1; ; i++) { byte[] garbage = new byte[100000]; System.out.println(i); Thread.sleep(100); } } }"""
NODE = """let i = 0; const fs = require("fs"); fs.watch("/tmp", () => {}); setInterval(() => console.log(++i), 100);"""
PYTHON = """import itertools, socket, threading, time
server = socket.create_server(("::1", 0), family=socket.AF_INET6)
client, peer = socket.create_connection(server.getsockname()[:2]), server.accept()[0]
threading.Thread(target=lambda: [peer.sendall(peer.recv(99999)) for _ in itertools.count()]).start()
lines = client.makefile()
for i in itertools.count(1):
    client.sendall(b"%d\\n" % i)
    print(lines.readline().strip(), flush=True)"""
SQLITE = """import itertools, os, sqlite3, time
def identify():
    return [(status.st_dev, status.st_ino) for status in map(os.stat, ["database", ".", "/usr/share", "/bin/sh"])]
first = sqlite3.connect("database", isolation_level=None)
first.executescript("PRAGMA journal_mode=WAL; CREATE TABLE numbers (n)")
before = identify()
for i in itertools.count(1):
    first.execute("INSERT INTO numbers VALUES (0)")
    count = sqlite3.connect("database").execute("SELECT count(*) FROM numbers").fetchone()[0]
    print(count if identify() == before else "moved", flush=True)
    time.sleep(0.1)"""
FULL = """import itertools, os, time, zlib
free = int(next(line for line in open("/proc/meminfo") if "MemAvailable" in line).split()[1]) * 1024
held = os.urandom(2**20) * ((free - 24 * 2**20) // 2**20)
before = zlib.crc32(held)
for i in itertools.count(1):
    print(i if zlib.crc32(held) == before else "changed", flush=True)"""


def carry_there_and_back(world, name, between):
    for kernel in [world.kernels.next_branch, world.kernels.old]:
        rollout = world.roll_out(kernel, channel=name, allow_reopen=True)
        assert rollout["carried"] == 1, world.sandbox(name)["last_swap"]
        assert world.shell(name, "uname -r") == f"{kernel.release}\n"
        between()


@pytest.mark.parametrize("command, source, settings", [
    ("python3 program", PYTHON, {"cpus": 2}),
    ("node program", NODE, {}),
    ("java --source 17 program", JAVA, {"cpus": 2}),
    ("python3 program", SQLITE, {}),
    ("python3 program", FULL, {"memory_mib": 256}),
], ids=["python", "node", "jvm", "sqlite", "full-memory"])
def test_a_runtime_counts_on_with_no_number_lost_or_repeated(world, create, request, command, source, settings):
    name = request.node.callspec.id
    shell = create(name, **settings)
    shell(f"cat >program; {command} >numbers 2>&1 &", input=source)

    def await_more():
        before = shell("wc -l <numbers")
        until(lambda: shell("wc -l <numbers") != before, 120)

    await_more()
    carry_there_and_back(world, name, await_more)
    assert shell("awk '$0 != NR { print NR, $0; exit }' <(head -n -1 numbers)") == ""


def test_postgresql_under_load_loses_no_transaction(world, create):
    shell = create("postgresql", cpus=2)
    shell("pg_ctlcluster 15 main start; su postgres -c 'pgbench -qi' 2>&1")
    shell("""psql -qc "ALTER USER postgres PASSWORD 'x'"
             PGPASSWORD=x pgbench -h 127.0.0.1 -c 4 -T 100000 postgres >/tmp/bench 2>&1 &""", "--user=postgres")

    def ask(query):
        return shell(f"psql -Atc '{query}'", "--user=postgres").strip()

    def await_more():
        before = int(ask("SELECT count(*) FROM pgbench_history"))
        until(lambda: int(ask("SELECT count(*) FROM pgbench_history")) > before + 10, 120)

    await_more()
    started = ask("SELECT pg_postmaster_start_time()")
    carry_there_and_back(world, "postgresql", await_more)

    assert "abort" not in shell("cat /tmp/bench") and ask("SELECT pg_postmaster_start_time()") == started
    assert ask("SELECT (SELECT sum(delta) FROM pgbench_history) = (SELECT sum(abalance) FROM pgbench_accounts)") == "t"


def test_an_editor_in_tmux_keeps_what_was_not_saved(world, create):
    shell, words = create("tmux"), iter(["second", "third"])
    shell("tmux new-session -d vim.tiny notes")

    def type_word(word):
        shell(f"tmux send-keys 'o{word}' Escape")
        until(lambda: word in shell("tmux capture-pane -p"))

    type_word("first")
    carry_there_and_back(world, "tmux", lambda: type_word(next(words)))
    shell("tmux send-keys :wq Enter")

    assert until(lambda: shell("cat notes 2>/dev/null || true")).split() == ["first", "second", "third"]


def test_a_compiler_at_work_ends_with_a_program_that_runs(world, create):
    shell = create("compiler", cpus=2)
    shell("cat >Makefile;"
          "(until [ -e enough ]; do make -sBj2 && ./program >>results || echo failed >>results; done; touch ended) &",
          input="program: main.o part.o\n\t$(CC) $^ -o $@\nmain.c:\n\techo 'int part(void); int printf(const char *, ...); "
                "int main(void) { printf(\"%d\", part()); }' >$@\npart.c:\n\techo 'int part(void) { return 7; }' >$@\n")

    def await_more():
        before = shell("cat results 2>/dev/null || true")
        until(lambda: shell("cat results 2>/dev/null || true") != before, 120)

    await_more()
    carry_there_and_back(world, "compiler", await_more)
    assert set(shell("touch enough; until [ -e ended ]; do sleep 0.1; done; cat results")) == {"7"}
