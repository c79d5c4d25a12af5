"""Egress, DNS and bandwidth, from real guests with Debian's curl, git and Python."""
import contextlib
import itertools
import json
import os
import re
import signal
import socket
import subprocess

import pytest

from tests.e2e.fleet import running_fleet
from tests.e2e.harness import SANITIZER_REPORT, process_status, until
from tests.e2e.outside import HOST, PRIVATE_SERVER, SECOND_SERVER, SERVER, Outside, entering

NUMBERS = itertools.count()
CURL = "curl -sS --max-time 60 --cacert /root/site.crt"


class Guest:
    def __init__(self, fleet, name, **request):
        self.fleet, self.name = fleet, name
        self.apply()
        fleet.create(name, policy=name, **request)
        fleet.shell(name, "cat >/root/site.crt", input=(fleet.outside.folder / "site.crt").read_text())

    def apply(self, **policy):
        """Returns once the gateway has it, which a name that is new in it shows."""
        mark = f"mark-{next(NUMBERS)}.example.com"
        self.fleet.coordinator.call("PUT", f"/v1/policies/{self.name}", {**policy, "allow": [*policy.get("allow", []), mark]})
        if policy:
            until(lambda: self.shell(f"getent ahostsv4 {mark}").startswith("28.0."))

    def shell(self, script, **options):
        return self.fleet.shell(self.name, script, **options)

    def curl(self, arguments, **options):
        return self.shell(f"{CURL} {arguments}", **options)

    def is_refused(self, arguments):
        """At once, and not by a timeout."""
        return self.shell(f"{CURL} {arguments} >/dev/null 2>&1; echo $?").strip() in ("7", "35", "52", "55", "56")

    def python(self, program):
        return self.shell("python3 -", input="import socket, ssl, struct, time\n" + program)

    def converse(self, host):
        """An open connection, through the guest, to the server that speaks first."""
        program = (f"import socket, sys\ns = socket.create_connection(('{host}', 22))\nprint(s.recv(99), flush=True)\n"
                   "for line in sys.stdin: s.send(line.encode()); print(s.recv(99), flush=True)")
        process = self.fleet.coordinator.start_refit("sandbox", "exec", self.name, "--", "python3", "-c", program,
                                                     stdin=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
        assert b"hello" in process.stdout.readline()
        return process

    def in_its_namespace(self, *command):
        [[vm]] = [pids for disk, pids in self.fleet.disk_holders().items() if self.fleet.sandbox(self.name)["id"] in disk]
        return subprocess.run([*entering(vm), *command], capture_output=True, text=True, check=True).stdout

    def decision(self, **wanted):
        return until(lambda: next((each for each in self.fleet.get(f"/v1/traffic?sandbox={self.name}")["decisions"]
                                   if wanted.items() <= each.items()), None), 30)


@pytest.fixture(scope="module")
def world(root, debian):
    with running_fleet() as fleet, Outside(fleet.folder / "outside") as fleet.outside:
        fleet.agent = fleet.add_agent(resolvers=[SERVER], memory="2G")
        fleet.refit("image", "import", debian, "--name=debian", timeout=900)
        fleet.guests = [Guest(fleet, name, image="debian", memory_mib=256, disk_mib=128) for name in ["a", "b"]]
        yield fleet


@pytest.fixture
def guest(world):
    seen = len(world.agent.log())
    yield world.guests[0]
    print(world.agent.log()[seen:])
    assert not SANITIZER_REPORT.search(world.agent.log())


@pytest.fixture
def neighbour(world):
    world.guests[1].apply(allow=["www.example.com"])
    return world.guests[1]


def says(process, word):
    process.stdin.write(word + b"\n")
    return word in process.stdout.readline()


def test_curl_and_git_work_with_no_settings(guest, world):
    subprocess.run("git init -q work && git -C work -c user.name=A -c user.email=a@example.com commit -q --allow-empty "
                   "-m first && git clone -q --bare work site/r.git && git -C site/r.git update-server-info",
                   shell=True, cwd=world.outside.folder, check=True)
    guest.apply(allow=["www.example.com", "git.example.com", "alias.example.org"])

    assert guest.curl("http://www.example.com https://WWW.Example.com:443 http://www.example.com.") == "www.example.com\n" * 3
    assert guest.curl("http://alias.example.org") == "alias.example.org\n"
    assert "first" in guest.shell("GIT_SSL_CAINFO=/root/site.crt git clone -q https://git.example.com/r.git && git -C r log")
    assert guest.decision(host="git.example.com", port=443, rule="allow git.example.com")["bytes_received"] > 0


def test_a_denial_is_immediate_names_its_rule_and_is_never_looked_up(guest, world):
    guest.apply(allow=["*.example.com"], deny=["uploads.example.com"])

    page = guest.curl("-i http://Uploads.example.com./ http://Uploads.example.com./")
    assert "403 Forbidden" in page and "deny uploads.example.com" in page
    assert "no rule allows it" in guest.curl("http://secret-data.example.net/")
    assert guest.is_refused("https://uploads.example.com") and guest.is_refused("http://www.example.com:22")

    assert guest.curl("http://looked-up.example.com")
    until(lambda: "looked-up" in world.outside.log("dns"))
    assert not re.search("uploads|secret-data", world.outside.log("dns"))
    assert guest.decision(host="uploads.example.com", port=80, outcome="denied", count=2)
    assert re.search(r"uploads.example.com +80 +denied +2 .*deny uploads", world.refit("policy", "log", "--sandbox=a").stdout)


def test_one_name_opens_no_other_on_a_shared_address(guest, world):
    guest.apply(allow=["www.example.com"])

    assert "not the name" in guest.curl("-H 'Host: other.example.com' http://www.example.com")
    assert guest.is_refused("--connect-to other.example.com:443:www.example.com:443 https://other.example.com")
    assert guest.is_refused(f"--resolve www.example.com:443:{SERVER} https://www.example.com")
    assert guest.is_refused("https://28.0.63.1")
    guest.curl("-d body -H 'Transfer-Encoding: chunked' http://www.example.com/first "
               "--next -H 'Host: other.example.com' http://www.example.com/second", status=None)

    assert guest.curl("-d body -H 'Transfer-Encoding: chunked' -w '%{num_connects}' http://www.example.com/ "
                      "http://www.example.com/") == "www.example.com\n1www.example.com\n0"

    assert "www.example.com /first" in world.outside.log("access") and "other." not in world.outside.log("access")


def test_deny_wins_and_inner_addresses_need_an_address_rule(guest):
    guest.apply(allow=["*.example.com", "192.0.2.0/24:22"], deny=[SECOND_SERVER])

    assert guest.shell(f"{CURL} telnet://{SERVER}:22 --max-time 3 </dev/null", status=None) == "hello\n"
    assert guest.is_refused(f"http://{SECOND_SERVER}:22")
    assert f"deny {SECOND_SERVER}" in guest.curl("http://second.example.com")
    for name in ["private", "node", "loopback"]:
        assert "not public" in guest.curl(f"http://{name}.example.com")

    guest.apply(allow=["*.example.com", PRIVATE_SERVER])
    assert guest.curl("http://private.example.com") == "private.example.com\n"


def test_a_server_may_speak_first_and_an_urgent_byte_and_a_half_close_pass(guest):
    guest.apply(allow=["git.example.com:22"])

    assert guest.python("""
s = socket.create_connection(("git.example.com", 22))
first = s.recv(6)
s.sendall(b"x" * 25000)
s.send(b"x", socket.MSG_OOB)
s.sendall(b"x" * 24999)
s.shutdown(socket.SHUT_WR)
print(first, s.makefile("rb").read().lstrip(b"x"))""") == "b'hello\\n' b'got 50000\\n'\n"


def test_a_client_hello_that_is_late_and_in_pieces_is_reassembled(guest):
    guest.apply(allow=["www.example.com"])

    assert guest.python("""
outgoing, context = ssl.MemoryBIO(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
try: context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="www.example.com").do_handshake()
except ssl.SSLWantReadError: hello = outgoing.read()
s = socket.create_connection(("www.example.com", 443))
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
time.sleep(12)
for start in range(0, len(hello), 50): s.send(hello[start:start + 50]); time.sleep(0.02)
print(s.recv(1))""") == "b'\\x16'\n"


def test_dns_answers_over_tcp_and_udp_whatever_server_is_asked(guest, world):
    guest.apply(allow=["asked.example.com"])

    over_udp, over_tcp = guest.python(f"""
query = struct.pack(">6H", 7, 256, 1, 0, 0, 0) + b"\\5ASKED\\7example\\3com\\0\\0\\1\\0\\1"
for kind, prefix in [(socket.SOCK_DGRAM, b""), (socket.SOCK_STREAM, struct.pack(">H", len(query)))]:
    s = socket.socket(type=kind)
    s.connect(("{SERVER}", 53))
    s.send(prefix + query)
    print(socket.inet_ntoa(s.recv(512)[-4:]))""").split()

    assert over_udp == over_tcp and over_udp.startswith("28.0.") and "asked" not in world.outside.log("dns").lower()


def test_nothing_reaches_the_host_and_no_address_can_be_forged(guest, world):
    def delivered():
        counters = guest.in_its_namespace("nstat", "-asz", "UdpInDatagrams", "UdpNoPorts", "IcmpInMsgs", "Ip6InDelivers")
        return sum(map(int, counters.split()[2::3]))

    guest.apply(mode="audit")
    before = delivered()
    guest.python(f"""
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("{SERVER}", 443))
socket.socket(type=socket.SOCK_RAW, proto=1).sendto(b"\\x08\\0\\xf7\\xff\\0\\0\\0\\0", ("198.19.255.253", 0))
socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).sendto(b"x", ("ff02::1", 53, 0, socket.if_nametoindex("eth0")))
forger = socket.socket(type=socket.SOCK_DGRAM)
forger.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
forger.bind(("198.19.255.250", 0))
forger.sendto(b"x", ("198.19.255.253", 53))
time.sleep(0.5)""")
    assert delivered() == before > 0

    with socket.create_server(("", 0)) as service:
        service.setblocking(False)
        for address in [HOST, "198.19.255.253", "loopback.example.com"]:
            assert guest.is_refused(f"http://{address}:{service.getsockname()[1]}")
        with pytest.raises(BlockingIOError):
            service.accept()


def test_a_change_resets_only_the_connections_that_it_denies_and_expiry_cuts_none(guest, world):
    guest.apply(allow=["*.example.com:22"])
    with guest.converse("kept.example.com") as kept, guest.converse("cut.example.com") as cut:
        until(lambda: guest.shell(f"{CURL} http://kept.example.com:22; true") or
              world.outside.log("dns").count("query[A] kept") > 1)
        assert says(kept, b"one") and says(cut, b"one")

        guest.apply(allow=["*.example.com:22"], deny=["cut.example.com"])

        assert says(kept, b"two") and not says(cut, b"two") and b"ConnectionResetError" in cut.stdout.read()


def test_an_audit_allows_records_and_becomes_a_policy(guest, world):
    world.coordinator.call("PUT", "/v1/policies/trial", {"mode": "audit"})
    world.refit("sandbox", "update", "a", "--policy=trial")
    until(lambda: guest.curl("http://new.example.com") == "new.example.com\n")
    guest.curl("https://secure.example.com")
    guest.decision(host="secure.example.com", outcome="audited")

    suggestion = world.folder / "suggested.yaml"
    suggestion.write_text(world.refit("policy", "log", "--policy=trial", "--suggest").stdout)
    assert "uses" in world.refit("policy", "rm", "trial", status=None).stderr
    world.refit("policy", "apply", suggestion)
    world.refit("sandbox", "update", "a", "--policy=suggested")

    until(lambda: "no rule" in guest.curl("http://unseen.example.com"))
    assert guest.curl("http://new.example.com https://secure.example.com") == "new.example.com\nsecure.example.com\n"
    world.refit("sandbox", "update", "a", "--policy=a")


def test_a_sandbox_at_its_limits_and_sending_garbage_starves_no_other(guest, neighbour, world):
    (world.outside.folder / "site/large").write_bytes(bytes(8_000_000))
    guest.apply(allow=["www.example.com", "www.example.com:22"], bandwidth="80kbit", connections=3, queries_per_second=20)
    assert int(guest.curl("--max-time 3 -o /dev/null -w '%{size_download}' http://www.example.com/large", status=28)) < 100_000

    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(guest.converse("www.example.com"))
        assert guest.is_refused("https://www.example.com")
        guest.decision(rule="the sandbox is at its limit of open connections")

        task = world.refit("sandbox", "exec", "-d", "a", "bash", "-c",
                           "for i in $(seq 100000); do head -c 999 /dev/urandom >/dev/udp/198.19.255.253/53; "
                           "echo junk >/dev/tcp/198.19.255.249/443; done").stdout.strip()
        assert neighbour.curl("-o /dev/null -w '%{size_download}' http://www.example.com/large") == "8000000"
        world.refit("sandbox", "kill", "a", task)


def test_with_the_gateway_dead_nothing_passes_and_cached_addresses_outlast_it(guest, world):
    guest.apply(allow=["*.example.com"])
    address = guest.shell("getent ahostsv4 cached.example.com").split()[0]
    fetch = f"--resolve cached.example.com:443:{address} https://cached.example.com"
    gateway, half = world.agent.gateway(), world.agent.unprivileged_half()
    status = process_status(gateway)
    assert status["Seccomp"] == "2" and int(status["CapEff"], 16) == 0
    assert status["Uid"].split()[0] not in ("0", process_status(half)["Uid"].split()[0])

    with world.coordinator.start_refit("sandbox", "exec", "a", "--", "sh", "-c", f"echo; read go; {CURL} {fetch}",
                                       stdin=subprocess.PIPE, bufsize=0) as waiting:
        waiting.stdout.readline()
        os.kill(gateway, signal.SIGSTOP)
        waiting.stdin.write(b"\n")
        assert waiting.wait(90) != 0 and not waiting.stdout.read()

    for upset in [lambda: None, lambda: os.kill(world.agent.gateway(), signal.SIGKILL), world.agent.restart,
                  lambda: world.refit("sandbox", "reboot", "a")]:
        upset()
        until(lambda: guest.curl(fetch, status=None) == "cached.example.com\n")


def test_flushed_rules_pass_nothing_and_are_repaired_and_reported(guest, world):
    guest.apply(allow=["www.example.com"])
    subprocess.run(["nft", "flush", "ruleset"], check=True)
    assert guest.curl("http://www.example.com")

    guest.in_its_namespace("nft", "flush", "ruleset")
    assert SERVER not in guest.curl(f"--max-time 2 -H 'Host: {SERVER}' -f http://{SERVER}", status=None)

    until(lambda: "nftables rules" in json.dumps(world.get("/v1/nodes/node-1")["warnings"]))
    assert all(each.curl("http://www.example.com") for each in world.guests)


def test_a_sandbox_with_no_policy_reaches_nothing(world):
    world.create("bare")

    assert "no rule allows it" in world.shell("bare", r"printf 'GET / HTTP/1.0\r\nHost: www.example.com\r\n\r\n' | "
                                                      f"nc {SERVER} 80")
    assert "no policy" in world.refit("sandbox", "create", "c", "--policy=missing", status=None).stderr
