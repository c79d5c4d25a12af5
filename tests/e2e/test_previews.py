"""Preview addresses, served by the coordinator and by an edge. On real VMs."""
import os
import urllib.parse

import pytest

from tests.e2e.attached import assert_echoes, await_refusal, open_websocket, visit
from tests.e2e.harness import free_port, until

SITE = r"""mkdir -p /www/cgi-bin; cd /www; echo page >index.html; echo '#!/bin/sh' >cgi-bin/echo; cat >>cgi-bin/echo <<'END'
printf 'Set-Cookie: own=1; Domain=localhost; Path=/\r\nSet-Cookie: __Host-refit-preview=x; Secure\r\n\r\n'
env; head -c "${CONTENT_LENGTH:-0}" | wc -c
END
chmod +x cgi-bin/echo; cp /bin/busybox .; httpd -p 127.0.0.1:80"""


@pytest.fixture
def site(fleet):
    fleet.coordinator.configure(preview_listen=f"127.0.0.1:{free_port()}")
    fleet.coordinator.restart()
    fleet.add_agent()
    fleet.create("a")
    fleet.shell("a", SITE)
    return fleet


def test_with_no_edge_a_preview_is_private_and_keeps_to_its_origin(site):
    url = site.refit("sandbox", "expose", "a", "80").stdout.strip()
    base, key = url.split("?refit_key=")
    assert [visit(base).status, visit(base, Refit_Preview_Key="0" * 32).status] == [403, 403]

    first = visit(f"{base}/example.com?a=1&refit_key={key}")
    cookie = first.getheader("Set-Cookie").split(";")[0]
    assert (first.status, first.getheader("Location")) == (307, "/example.com?a=1")
    assert visit(base, Cookie=cookie).body == b"page\n"
    assert visit(base + "busybox", Refit_Preview_Key=key).body == open("/bin/busybox", "rb").read()

    echo = visit(base + "cgi-bin/echo", "POST", os.urandom(1 << 20), Cookie=f"a=b; {cookie}; c=d")
    assert b"HTTP_COOKIE=a=b; c=d\n" in echo.body and key.encode() not in echo.body and echo.body.endswith(b"1048576\n")
    assert echo.headers.get_all("Set-Cookie") == ["own=1; Path=/"]

    other = site.json("sandbox", "expose", "a", "8", "--public")["url"]
    assert urllib.parse.urlsplit(other).hostname != urllib.parse.urlsplit(url).hostname
    assert visit(base, "POST", Cookie=cookie, Origin=other.rstrip("/")).status == 403
    assert visit(base, Cookie=cookie, Sec_Fetch_Site="same-site", Sec_Fetch_Dest="script").status == 403
    assert (reply := visit(other)).status == 502 and b"cannot connect to port 8" in reply.body

    site.coordinator.restart()
    assert until(lambda: visit(base, Cookie=cookie).body) == b"page\n"
    assert [preview["port"] for preview in site.json("sandbox", "expose", "a")["previews"]] == [8, 80]
    site.refit("sandbox", "expose", "a", "80", "--withdraw")
    await_refusal(lambda: visit(base, Cookie=cookie).status, 404)

    brief = site.json("sandbox", "expose", "a", "80", "--public", "--ttl", "8s")["url"]
    assert visit(brief).status == 200
    await_refusal(lambda: visit(brief).status, 404)


def test_an_edge_serves_a_preview_while_the_coordinator_is_away(site):
    edge = site.add_edge()
    token = site.refit("token", "create", "other", "--role", "operator").stdout.strip()
    url = site.json("sandbox", "expose", "a", "80", "--public", token=token)["url"]
    assert urllib.parse.urlsplit(url).port == edge.preview_port and visit(url).body == b"page\n"

    with open_websocket(site, "a") as websocket:
        site.coordinator.kill()
        assert_echoes(websocket)
        assert visit(url).body == b"page\n"
        site.coordinator.start()
        site.await_edges(1)
        assert_echoes(websocket)

        site.refit("token", "revoke", "other")
        await_refusal(lambda: visit(url).status, 404)
        site.refit("sandbox", "expose", "a", "81", "--withdraw")
        assert websocket.recv(1) == b""
