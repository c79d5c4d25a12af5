"""A node that reaches the outside through its company's HTTP proxy, which is a real one."""
import subprocess

import pytest

from tests.e2e.brokered import KeyedSandbox, brokering_fleet
from tests.e2e.harness import until
from tests.e2e.outside import PROVIDER, SECOND_SERVER, SERVER
from tests.e2e.provider import fingerprint

PROXY = f"http://node:pass-word@{SECOND_SERVER}:3128"


@pytest.fixture(scope="module")
def proxied(debian):
    with brokering_fleet(debian) as fleet:
        folder = fleet.outside.folder
        (folder / "hosts").write_text(f"{SERVER} www.example.com only-there.example.net\n{PROVIDER} models.example.com\n")
        (folder / "proxy.conf").write_text(f'Port 3128\nListen {SECOND_SERVER}\nLogFile "{folder}/proxy.log"\n'
                                           "LogLevel Connect\nBasicAuth node pass-word\nConnectPort 443\n")
        fleet.outside.start("unshare", "--mount", "sh", "-c",
                            "mount --bind hosts /etc/hosts && exec tinyproxy -d -c proxy.conf",
                            stderr=subprocess.DEVNULL)
        fleet.outside.await_port(3128)
        fleet.agent.configure(proxy=PROXY, no_proxy=[".direct.example.com"])
        fleet.agent.restart()
        fleet.box = KeyedSandbox(fleet, "--free")
        yield fleet


def fetch(fleet, arguments, **options):
    return fleet.box.shell(f"curl -sSk --max-time 60 {arguments}", **options)


def test_plain_tls_and_brokered_requests_go_through_it_with_the_nodes_login(proxied):
    assert fetch(proxied,
                 "http://www.example.com/ http://www.example.com/?again https://www.example.com/") == "www.example.com\n" * 3
    assert fetch(proxied, "https://only-there.example.net/") == "only-there.example.net\n"
    assert proxied.box.curl("/") == f"{fingerprint(proxied.box.key)}\n"
    assert fetch(proxied, "https://a.direct.example.com/") == "a.direct.example.com\n"

    log = proxied.outside.log("proxy")
    for request in ["GET http://www.example.com/?again", "CONNECT www.example.com:443", "CONNECT models.example.com:443"]:
        assert request in log
    assert "direct" not in log and "Proxy-Authorization" not in proxied.box.sent()[-1]["headers"]


def test_the_policy_and_its_log_hold_as_without_it(proxied):
    assert "no rule allows it" in fetch(proxied, "http://www.example.org/")
    assert "is not public" in fetch(proxied, "http://private.example.com/")
    assert "pass-word" not in fetch(proxied, "-X TRACE -H 'Max-Forwards: 0' http://www.example.com/", status=None)
    assert fetch(proxied, "https://www.example.com/")

    assert not any(word in proxied.outside.log("proxy") for word in ["example.org", "private", "TRACE"])
    until(lambda: {("www.example.com", "allowed"), ("www.example.org", "denied")} <= {
        (line["host"], line["outcome"]) for line in proxied.get(f"/v1/traffic?sandbox={proxied.box.name}")["decisions"]})


def test_the_login_reaches_no_server_and_no_address_passes_as_a_name(proxied):
    pipelined = "GET /?%s HTTP/1.1\\r\\nHost: www.example.com\\r\\n\\r\\n"
    replies = proxied.box.shell(f"""bash -c 'exec 3<>/dev/tcp/www.example.com/80
                                    printf "{pipelined}" first second >&3; cat <&3'""")

    assert replies.count("HTTP/1.") == 1 and "second" not in proxied.outside.log("proxy")
    proxied.coordinator.call("PUT", "/v1/policies/all", {"allow": ["*"]})
    assert proxied.refit("policy", "check", "all", "127.0.0.0x1:80", status=None).returncode != 0


def test_a_wrong_setting_is_refused_without_showing_the_password(proxied):
    proxied.agent.configure(proxy=PROXY.replace("http", "socks5"))

    complaint = proxied.agent.command("--check", status=None)

    assert "http://[USER:PASSWORD@]HOST:PORT" in complaint.stderr + complaint.stdout and "pass-word" not in complaint.stderr
