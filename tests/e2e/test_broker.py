"""Keys, tokens and the broker, from real guests with Debian's curl, git and Python."""
import base64
import contextlib
import hashlib
import os
import pathlib
import re
import subprocess

import pytest

from tests.e2e.brokered import CURL, HOST, URL, refusal
from tests.e2e.harness import process_status, resident_kib, until
from tests.e2e.provider import fingerprint


def test_curl_uses_a_key_that_it_never_holds(keyed_sandbox):
    guest = keyed_sandbox()

    first, second = guest.shell("echo $KEY"), guest.shell("echo $KEY")
    replies = guest.shell(f"{CURL} {URL}/a; curl -sS -H \"x-api-key: $KEY\" {URL}/b; curl -sS -u me:$KEY {URL}/c; "
                          f"curl -sS -H \"authorization: token $KEY\" -0 {URL}/d; {CURL} -I {URL}/e | head -n 1")

    assert first != second and guest.key not in first
    assert replies.split() == [fingerprint(guest.key)] * 4 + ["HTTP/1.1", "200", "OK"]
    assert len({request["port"] for request in guest.sent()}) == 1
    assert guest.await_spent(5)["requests"] == 5
    assert "requests=5" in guest.fleet.refit("sandbox", "show", guest.name).stdout


def test_only_a_secrets_hosts_are_opened_and_only_in_tls(keyed_sandbox, brokering):
    guest = keyed_sandbox("--host=edge.example.net", "--host=private.example.com")
    guest.shell("cat >site.crt", input=(brokering.outside.folder / "site.crt").read_text())

    assert guest.shell("curl -sS --cacert site.crt https://www.example.com/") == "www.example.com\n"
    assert guest.shell(f"{CURL} http://edge.example.net/") == "edge.example.net\n"
    assert "certificate" in refusal(guest.shell(f"{CURL} https://edge.example.net/unverified"))["message"]
    assert guest.shell(f"{CURL} https://private.example.com/ 2>/dev/null; echo $?").strip() in ("35", "56")
    assert guest.shell(f"curl -sS {URL}/no-token") == "who?\n"
    assert "unverified" not in brokering.outside.log("access") and guest.key not in brokering.outside.log("access")


def test_the_broker_checks_the_server_name_where_the_filter_only_audits(keyed_sandbox, brokering):
    brokering.coordinator.call("PUT", "/v1/policies/watching", {"mode": "audit", "allow": [HOST]})
    guest = keyed_sandbox(policy="watching")

    status = guest.shell(f"{CURL} -k --connect-to ::{HOST}: -H 'Host: {HOST}' https://www.example.com/ 2>/dev/null; echo $?")

    assert status == "35\n" and guest.sent() == []
    assert guest.curl("/").strip() == fingerprint(guest.key)


def test_git_clones_and_pushes(keyed_sandbox, brokering):
    guest, origin = keyed_sandbox(), brokering.outside.folder / "project.git"
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", origin], check=True)

    digest = guest.shell(f"""set -e; git config --global user.name A; git config --global user.email a@example.com
        git clone -q https://x-access-token:$KEY@{HOST}/project.git one; cd one; head -c 3000000 /dev/urandom >data
        git add data; git commit -qm data; git push -q origin HEAD:main; git rev-parse HEAD""")
    again = guest.shell(f"git clone -q https://x-access-token:$KEY@{HOST}/project.git two && git -C two rev-parse HEAD")

    assert digest == again == subprocess.check_output(["git", "-C", origin, "rev-parse", "main"], text=True)


def test_a_key_goes_into_auth_headers_only_and_never_comes_back(keyed_sandbox):
    guest = keyed_sandbox()

    token = guest.shell(f'echo $KEY; {CURL} -H "X-Note: $KEY" -d "my token is $KEY" "{URL}/x?t=$KEY" >/dev/null').strip()
    [request] = guest.sent()
    assert (request["body"], request["target"]) == (f"my token is {token}", f"/x?t={token}")
    assert request["headers"]["X-Note"] == token

    encodings = [base64.b64encode(b"x" * n + guest.key.encode()).decode()[4:-4] for n in range(3)]
    for query in ["", "split", "gzip"]:
        reply = guest.curl(f"/echo?{query}", "-i --compressed")
        assert f"X-Got: {'*' * len(guest.key)}" in reply and f"<{'*' * len(guest.key)}>" in reply
        assert not any(form in reply for form in [guest.key, *encodings])


def test_requests_are_held_to_the_secrets_terms(keyed_sandbox):
    guest = keyed_sandbox("--method=get", "--path=/repos/ours")

    for path in ["/repos/ours", "/repos/ours/a%2Fb//c?x=../%2f"]:
        assert guest.curl(path, "--path-as-is").strip() == fingerprint(guest.key)
        assert guest.sent()[-1]["target"] == path

    for path, arguments in [("/repos/ours-not", ""), ("/repos/ours/../theirs", "--path-as-is"), ("/repos/ours/%2e%2e/x", ""),
                            ("/repos/ours/..%2Fx", ""), ("/repos/ours", "-X DELETE"), ("/repos/ours", "-X TRACE"),
                            ("/repos/ours", "-H 'Host: www.example.com'")]:
        assert refusal(guest.curl(path, arguments))["type"] == "refit_forbidden", (path, arguments)

    guest.curl("/repos/ours", "-H 'X-HTTP-Method-Override: DELETE'")
    assert len(guest.sent()) == 3 and "X-HTTP-Method-Override" not in guest.sent()[-1]["headers"]


def test_a_redirect_is_the_guests_to_follow_without_the_key(keyed_sandbox, brokering):
    guest = keyed_sandbox()

    assert guest.curl("/redirect?to=http://www.example.com/moved", "-w '%{http_code}'") == "302"
    assert "/moved" not in brokering.outside.log("access")


@pytest.mark.parametrize("host, protocols", [(HOST, []), ("h2.example.com", ["HTTP/2.0"])])
def test_events_pass_at_once_and_bodies_stream_in_bounded_memory(keyed_sandbox, brokering, host, protocols):
    guest, url = keyed_sandbox("--host=h2.example.com"), f"https://{host}"
    head = guest.shell(f"{CURL} -i {url}/")
    assert re.findall(r"x-spoke: (\S+)", head) == protocols
    assert head.startswith("HTTP/1.1 200") and fingerprint(guest.key) in head

    request = '{"model": "m", "stream": true}'
    with guest.start("sh", "-c", f"{CURL} -N -d '{request}' '{url}/v1/messages?gate={host}'") as curl:
        assert curl.stdout.readline() == b"event: message_start\n"
        brokering.provider.open_gate(host)
        assert b"message_stop" in curl.stdout.read()

    before = resident_kib(brokering.agent.broker())
    with guest.start("sh", "-c", f"exec 3<&0; {CURL} {url}/zeros?mib=96 | (head -c 1; echo; read x <&3; wc -c)") as curl:
        curl.stdout.readline()
        digests = guest.shell(f"""head -c 40000000 /dev/zero >big; {CURL} -T big {url}/digest; echo
                                  {CURL} -T - {url}/digest <big""")
        assert resident_kib(brokering.agent.broker()) - before < 24 * 1024
        assert int(curl.communicate(b"\n")[0]) == 96 * 2**20 - 1
    assert digests.split() == [hashlib.sha256(bytes(40_000_000)).hexdigest()] * 2


@pytest.mark.parametrize("before, after", [({}, {"allow": []}), ({}, {"bandwidth": "1Gbit"}),
                                           ({"bandwidth": "1Gbit"}, {"allow": []})])
def test_the_policy_counts_a_brokered_connections_bytes_and_can_cut_it(keyed_sandbox, brokering, before, after):
    name = f"cutting-{len(before)}-{next(iter(after))}"
    brokering.coordinator.call("PUT", f"/v1/policies/{name}", {"allow": [HOST]} | before)
    guest = keyed_sandbox(policy=name)

    def received():
        return sum(line["bytes_received"] for line in brokering.get(f"/v1/traffic?sandbox={guest.name}")["decisions"])

    guest.curl("/zeros?mib=1", "-o /dev/null")
    assert until(lambda: (count := received()) > 2**20 and count) < 1.05 * 2**20

    with guest.start("sh", "-c", f"""{CURL} -N -d '{{"model": "m", "stream": true}}' '{URL}/v1/messages?gate=never'""") as curl:
        assert curl.stdout.readline() == b"event: message_start\n"
        brokering.coordinator.call("PUT", f"/v1/policies/{name}", {"allow": [HOST]} | after)
        assert b"reset by peer" in curl.stdout.read()


def test_a_compressed_reply_is_undone_in_bounded_memory_or_refused(keyed_sandbox, brokering):
    guest = keyed_sandbox()

    before = resident_kib(brokering.agent.broker())
    script = f"exec 3<&0; for i in 1 2 3 4; do {CURL} '{URL}/zeros?mib=32&gzip' | (head -c 1; echo; read x <&3; wc -c) & done"
    with guest.start("sh", "-c", f"{script}; wait") as curls:
        for _ in range(4):
            curls.stdout.readline()
        assert resident_kib(brokering.agent.broker()) - before < 24 * 1024
        assert curls.communicate()[0].split() == [b"%d" % (32 * 2**20 - 1)] * 4

    for coding in ["br", "gzip,gzip"]:
        assert refusal(guest.curl(f"/?size=999&coding={coding}"))["type"] == "refit_upstream_failed"
    assert guest.shell(f"{CURL} '{URL}/?size=40&coding=gzip' 2>/dev/null; echo $?").strip() in ("18", "56")


def test_a_refusal_ends_while_its_upload_is_stalled(keyed_sandbox):
    program = f"""
import http.client, os
connection = http.client.HTTPSConnection("{HOST}", timeout=60)
connection.request("POST", "/early", bytes(1000), {{"x-api-key": os.environ["KEY"], "Content-Length": 10**6}})
print(connection.getresponse().read())"""

    assert keyed_sandbox().shell("python3 -", input=program) == "b'too large'\n"


def test_its_certificates_pass_strict_checks(keyed_sandbox, folder):
    guest = keyed_sandbox()
    (folder / "ca.crt").write_text(guest.shell("cat $NODE_EXTRA_CA_CERTS"))
    (folder / "leaf.crt").write_text(guest.shell(f"openssl s_client -connect {HOST}:443 </dev/null 2>/dev/null"))

    subprocess.run(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-verify_hostname", HOST, "-CAfile", "ca.crt",
                    "leaf.crt"], cwd=folder, check=True)
    assert "PRIVATE" not in guest.shell("cat /run/refit/*.crt")
    for bundle in ["$SSL_CERT_FILE", "/etc/ssl/certs/ca-certificates.crt"]:
        text = guest.shell(f"cat {bundle}")
        assert text.count((folder / "ca.crt").read_text()) == 1 and text.count("BEGIN") > 100


def test_a_token_ends_with_its_task_and_works_nowhere_else(keyed_sandbox, brokering):
    owner, thief = keyed_sandbox(), keyed_sandbox("--header=X-Own")
    ended = owner.shell("echo $KEY").strip()
    job = brokering.refit("sandbox", "exec", "--detach", "--user=nobody", owner.name, "--", "sh", "-c",
                          "cat $KEY_FILE >/tmp/t; mv /tmp/t /tmp/token; sleep 600").stdout.strip()
    live = owner.shell("until [ -e /tmp/token ]; do sleep 0.1; done; cat /tmp/token")

    assert "ended" in refusal(owner.shell(f"KEY={ended}; {CURL} {URL}/"))["message"]
    assert owner.shell(f"KEY={live}; {CURL} {URL}/").strip() == fingerprint(owner.key)
    assert "another sandbox" in refusal(thief.shell(f"KEY={live}; {CURL} {URL}/"))["message"]

    assert "another sandbox" in refusal(thief.shell(f"curl -sS -H 'x-own: {live}' {URL}/"))["message"]
    assert thief.shell(f'curl -sS -H "x-own: $KEY" {URL}/own')
    assert brokering.provider.requests()[-1]["headers"]["x-own"] == thief.key

    [alarm] = until(lambda: [alarm for alarm in brokering.json("secret", "status")["alarms"] if alarm["count"] > 1])
    assert (alarm["kind"], alarm["sandbox"], alarm["count"]) == ("foreign-token", thief.name, 2)
    assert owner.name in alarm["detail"]

    brokering.refit("sandbox", "kill", owner.name, job)
    brokering.refit("sandbox", "wait", owner.name, job, status=None)
    assert "ended" in refusal(owner.shell(f"KEY={live}; {CURL} {URL}/"))["message"]
    assert len(owner.sent()) == 1


def test_long_work_reads_a_fresh_token_from_its_file_across_an_agent_restart(keyed_sandbox, brokering):
    loop = f"echo $KEY >/first; while :; do KEY=$(cat $KEY_FILE); {CURL} {URL}/ >/t 2>&1; mv /t /last; sleep 0.2; done"
    guest = keyed_sandbox("--token-ttl=8s", command=["sh", "-c", loop])

    until(lambda: "expired" in guest.shell(f"KEY=$(cat /first); {CURL} {URL}/", status=None))
    brokering.agent.restart()
    guest.shell("rm -f /last")
    until(lambda: guest.shell("cat /last", status=None).strip() == fingerprint(guest.key))


def test_a_secret_can_be_given_and_taken_while_a_sandbox_runs(keyed_sandbox, brokering):
    guest = keyed_sandbox(secrets=[])
    assert guest.shell("echo $KEY$SSL_CERT_FILE") == "\n"

    brokering.refit("sandbox", "update", guest.name, f"--secret={guest.name}")
    with guest.start("sh", "-c", f"{CURL} {URL}/; read x; {CURL} -k {URL}/") as task:
        assert task.stdout.readline().decode().strip() == fingerprint(guest.key)
        brokering.refit("sandbox", "update", guest.name, f"--remove-secret={guest.name}")
        until(lambda: brokering.get(f"/v1/secrets/{guest.name}")["nodes"]["total"] == 0)
        assert task.communicate(b"\n")[0] == b"who?\n"


def read_memory(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", pathlib.Path(f"/proc/{pid}/maps").read_text(), re.M):
            start, end = int(start, 16), int(end, 16)

            # Larger than any guest here: a sanitizer's shadow.
            for offset in range(start, end if end - start < 2**30 else start, 2**24):
                with contextlib.suppress(OSError):
                    yield os.pread(memory.fileno(), min(2**24 + 256, end - offset), offset)


def search(fleet, key):
    forms = [key.encode(), *(base64.b64encode(b"x" * n + key.encode())[4:-4] for n in range(3))]
    files = {"disk": fleet.agent.state.glob("agent/disks/*"), "database": fleet.coordinator.state.glob("refit.db*"),
             "logs": [fleet.agent.log_path, fleet.coordinator.log_path],
             "node": (path for path in fleet.agent.state.rglob("*") if path.is_file() and "disks" not in path.parts)}
    places = {name: (path.read_bytes() for path in paths) for name, paths in files.items()} | {
        "vmm": (piece for pid in fleet.agent.vms() for piece in read_memory(pid)), "filter": read_memory(fleet.agent.gateway()),
        "agent": read_memory(fleet.agent.unprivileged_half())}
    return {name for name, pieces in places.items() if any(form in piece for piece in pieces for form in forms)}


def test_after_real_use_the_key_is_nowhere_and_a_planted_copy_is_found(keyed_sandbox, brokering):
    guest = keyed_sandbox()
    guest.shell(f"({CURL} -i {URL}/echo; curl -sS -u me:$KEY {URL}/echo?gzip; env) >kept; sync")
    status = process_status(brokering.agent.broker())

    assert len(guest.sent()) == 2 and search(brokering, guest.key) == set()
    assert int(status["VmLck"].split()[0]) > 0 and status["Seccomp"] == "2" and int(status["CapEff"], 16) == 0
    assert status["Uid"] != process_status(brokering.agent.gateway())["Uid"]
    assert re.search(r"core file size +0 +0", pathlib.Path(f"/proc/{brokering.agent.broker()}/limits").read_text())

    brokering.create(guest.key)
    brokering.coordinator.call("PUT", f"/v1/policies/{guest.key}", {})
    brokering.refit("sandbox", "update", guest.key, f"--policy={guest.key}")
    guest.shell("cat >planted; sync", input=guest.key)
    assert search(brokering, guest.key) == {"vmm", "disk", "node", "database", "logs", "agent", "filter"}
    brokering.refit("sandbox", "rm", guest.key)


@pytest.mark.parametrize("victim", ["broker", "gateway"])
def test_either_of_the_gateways_processes_can_die(keyed_sandbox, brokering, victim):
    guest = keyed_sandbox()

    with guest.start("sh", "-c", f"echo; read x; until {CURL} -f {URL}/ 2>/dev/null; do sleep 0.2; done") as task:
        task.stdout.readline()
        os.kill(getattr(brokering.agent, victim)(), 9)
        assert task.communicate(b"\n")[0].decode().strip() == fingerprint(guest.key)
