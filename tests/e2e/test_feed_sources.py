"""Where a coordinator fetches feeds from, and how often. Every server is the test's own, on loopback."""
import contextlib
import http.server
import threading

import pytest

from tests.e2e.records import Repository, commit
from tests.e2e.test_feeds import packed

DATES = b"6.1.170 2026-04-30\n"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        """A page is its bytes, or the address that it redirects to."""
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response({bytes: 200, str: 302}.get(type(page), 404))
        if isinstance(page, str):
            self.send_header("Location", page)
        self.end_headers()
        self.wfile.write(page if isinstance(page, bytes) else b"elsewhere")

    def do_CONNECT(self):
        self.server.requests.append(self.path)
        self.send_error(403)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        def serve(pages):
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.pages, server.requests, server.host = pages, [], f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            stack.callback(server.shutdown)
            return server

        yield serve


def allow(coordinator, *hosts):
    coordinator.configure(feed_hosts=hosts)
    coordinator.restart()


def test_a_feed_on_the_coordinators_own_host_is_not_fetched(coordinator, serve):
    inner = serve({"/dates": DATES})

    for host in ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]"]:
        refusal = coordinator.refit("feed", "add", "dates", f"http://{host}:{inner.server_port}/dates", status=2).stderr
        assert "feed_hosts" in refusal

    assert inner.requests == []


def test_a_redirect_reaches_only_the_inner_hosts_that_are_named(coordinator, serve):
    inner = serve({"/dates": DATES})
    named = serve({"/away": f"http://{inner.host}/dates", "/circle": "/circle"})
    allow(coordinator, named.host)

    assert "redirects" in coordinator.refit("feed", "add", "dates", f"http://{named.host}/away", status=2).stderr
    assert "more than 5 times" in coordinator.refit("feed", "add", "dates", f"http://{named.host}/circle", status=1).stderr
    assert inner.requests == []

    allow(coordinator, "127.0.0.1")
    assert "1 release dates" in coordinator.refit("feed", "add", "dates", f"http://{named.host}/away").stdout

    allow(coordinator)
    assert "feed_hosts" in coordinator.refit("feed", "sync", status=1).stderr
    assert inner.requests == ["/dates"]


def test_a_proxy_is_asked_for_cisas_repository_and_for_no_inner_host(coordinator, serve):
    inner, proxy = serve({"/dates": DATES}), serve({})
    coordinator.variables = coordinator.variables | dict.fromkeys(["http_proxy", "https_proxy"], f"http://{proxy.host}")
    coordinator.restart()

    refusal = coordinator.refit("feed", "add", "kev", status=1).stderr
    coordinator.refit("feed", "add", "dates", f"http://{inner.host}/dates", status=2)

    assert "/cisagov/kev-data/" in refusal and proxy.requests == ["raw.githubusercontent.com:443"]


def test_a_feed_host_that_is_a_url_is_refused(coordinator):
    coordinator.configure(feed_hosts=["https://mirror.example.com/"])

    assert "feed_hosts" in coordinator.command(status=2).stderr


def test_a_snapshot_is_fetched_only_when_its_branch_has_moved(coordinator, serve, folder):
    feed, cgit, refs = Repository(folder / "vulns"), serve({}), "/vulns.git/info/refs?service=git-upload-pack"
    allow(coordinator, cgit.host)

    def publish(cve):
        feed.add(cve)
        cgit.pages[refs] = (f"001e# service=git-upload-pack\n00000050{commit(cve)} HEAD\0"
                            "symref=HEAD:refs/heads/master agent=git\n"
                            f"003f{commit(cve)} refs/heads/master\n0000").encode()
        cgit.pages |= {f"/vulns.git/snapshot/vulns-{name}.tar.gz": packed(feed) for name in ["master", commit(cve)]}

    def snapshots():
        return [path.removeprefix("/vulns.git/snapshot/vulns-").removesuffix(".tar.gz")
                for path in cgit.requests if path != refs]

    publish("CVE-2026-1000")
    coordinator.refit("feed", "add", "cna", f"http://{cgit.host}/vulns.git/snapshot/vulns-master.tar.gz")
    coordinator.restart()
    coordinator.refit("feed", "sync")
    assert len(snapshots()) == 1

    publish("CVE-2026-1001")
    assert "2 CVEs" in coordinator.refit("feed", "sync").stdout

    publish("CVE-2026-1002")
    del cgit.pages[refs]
    assert "3 CVEs" in coordinator.refit("feed", "sync").stdout
    assert snapshots() == [commit("CVE-2026-1000"), commit("CVE-2026-1001"), "master"]
