"""Feeds on a coordinator, and what operators add to them."""
import hashlib
import http.server
import io
import json
import tarfile
import threading

import pytest

from tests.e2e.harness import until
from tests.e2e.records import Repository, kev

CVE = "CVE-2026-1000"


@pytest.fixture
def feed(folder, kernels):
    feed = Repository(folder / "vulns")
    for number in range(1000, 1040):
        feed.add(f"CVE-2026-{number}", f"5.0:{kernels.new.version} 5.0:7.0")
    return feed


class Mirror(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body, tag = self.server.body, f'"{hashlib.sha1(self.server.body).hexdigest()}"'
        status = 503 if self.server.failures > 0 else 304 if self.headers["If-None-Match"] == tag else 200
        self.server.failures -= 1
        self.server.statuses.append(status)
        self.send_response(status)
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body if status == 200 else b"")


def packed(feed):
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:gz") as archive:
        archive.add(feed.path, "vulns-master")
    return contents.getvalue()


@pytest.fixture
def mirror(feed, stocked):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.body, server.failures, server.statuses = packed(feed), 0, []
        server.url = f"http://127.0.0.1:{server.server_port}/vulns.tar.gz"
        stocked.configure(feed_hosts=[f"127.0.0.1:{server.server_port}"])
        stocked.restart()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def triage(coordinator, kernel, query=""):
    return coordinator.get(f"/v1/kernels/{kernel.digest}/triage{query}")


def judged(coordinator, kernel, cve=CVE):
    [verdict] = [each for each in coordinator.get(f"/v1/cves/{cve}")["kernels"] if each["kernel"]["digest"] == kernel.digest]
    return verdict


def test_a_feed_syncs_by_itself_conditionally_and_retries(stocked, kernels, feed, mirror):
    stocked.configure(feed_sync_interval="1s")
    stocked.restart()
    stocked.call("PUT", "/v1/feeds/kev", kev(("CVE-2026-3000", "Example", "Server")).encode())
    stocked.refit("feed", "add", "cna", mirror.url)
    until(lambda: 304 in mirror.statuses)

    mirror.failures = 1000
    until(lambda: "503" in str(triage(stocked, kernels.old)["warnings"]))
    feed.add(CVE, "5.0:5.1")
    feed.add("CVE-2026-2000")
    mirror.body, mirror.failures = packed(feed), 0

    until(lambda: judged(stocked, kernels.old)["verdict"] == "fixed")
    until(lambda: triage(stocked, kernels.old)["warnings"] == [])
    arrival = stocked.get("/v1/coverage/CVE-2026-2000")["disclosure"]
    assert arrival["at_latest"] and stocked.get(f"/v1/coverage/{CVE}")["disclosure"]["time"] is None
    assert [cve["id"] for cve in triage(stocked, kernels.old, f"?since={arrival['time']}")["cves"]] == ["CVE-2026-2000"]


def test_a_truncated_or_shrunken_feed_closes_no_cve(stocked, kernels, feed, mirror):
    stocked.refit("feed", "add", "cna", mirror.url)
    before = triage(stocked, kernels.old)["cves"]
    assert len(before) == 40

    mirror.body = mirror.body[:len(mirror.body) // 2]
    assert "cut short" in stocked.refit("feed", "sync", status=1).stderr
    mirror.body = b"6.1.170 2026-04-30\n"
    assert "kind" in stocked.refit("feed", "sync", status=1).stderr

    feed.remove(CVE)
    mirror.body = packed(feed)
    assert "1 CVEs have vanished" in stocked.refit("feed", "sync").stderr

    for number in range(1001, 1010):
        feed.remove(f"CVE-2026-{number}")
    assert "shrunk" in stocked.refit("feed", "add", "cna", feed, status=2).stderr

    stocked.restart()
    assert triage(stocked, kernels.old)["cves"] == before


def test_a_damaged_copy_gives_no_verdicts_until_a_sync_mends_it(stocked, kernels, mirror):
    stocked.refit("feed", "add", "cna", mirror.url)
    [copy] = (stocked.state / "feeds").iterdir()
    copy.write_bytes(copy.read_bytes()[:-300])
    stocked.restart()

    assert "synced again" in stocked.refit("triage", status=1).stderr
    stocked.refit("feed", "sync")
    assert len(triage(stocked, kernels.old)["cves"]) == 40


def test_release_dates_build_up_and_kev_sets_the_priority(stocked, kernels, feed, folder):
    stocked.refit("feed", "add", "cna", feed)
    for version, time in [("7.0", 1_700_000_000), (kernels.new.version, 1_700_086_400)]:
        releases = [{"version": version, "released": {"timestamp": time}}, {"version": "next-1", "released": None}]
        stocked.call("PUT", "/v1/feeds/releases", json.dumps({"releases": releases}).encode())
    stocked.call("PUT", "/v1/feeds/kev", json.dumps({"vulnerabilities": [{"cveID": CVE}]}).encode())
    stocked.restart()

    timeline = stocked.get(f"/v1/coverage/{CVE}")
    assert (timeline["upstream"]["time"], timeline["branch"]["time"]) == ("2023-11-14T22:13:20Z", "2023-11-15T22:13:20Z")
    assert triage(stocked, kernels.old)["cves"][0]["id"] == CVE
    stocked.refit("triage", "--fail-on=exploited", status=1)


def test_a_kernel_cve_that_only_kev_knows_is_open_until_it_is_decided(stocked, kernels, feed):
    other = "CVE-2026-2000"
    stocked.call("PUT", "/v1/feeds/kev", kev((other, "Linux", "Kernel")).encode())
    assert "no advisories" in stocked.refit("triage", status=1).stderr
    stocked.refit("feed", "add", "cna", feed)
    stocked.restart()

    assert {"verdict": "review", "priority": "exploited"}.items() <= judged(stocked, kernels.old, other).items()
    assert stocked.get(f"/v1/coverage/{other}")["disclosure"]["at_latest"]
    stocked.refit("cve", "decide", other, "--verdict=never-affected", "--reason=only in a vendor's tree")
    stocked.refit("triage", "--fail-on=exploited")


def test_a_cve_added_by_hand_merges_with_its_record(stocked, kernels, feed):
    stocked.refit("cve", "add", CVE.lower(), "--title=day zero", "--file=kernel/fork.c", "--priority=exploited",
                  "--disclosed=2026-01-02")
    stocked.restart()
    early = judged(stocked, kernels.old)
    assert (early["verdict"], early["priority"], early["fixed_in"]) == ("affected", "exploited", None)

    feed.add(CVE, f"5.0:{kernels.new.version}", files=["fs/btrfs/inode.c"], title="the record")
    stocked.refit("feed", "add", "cna", feed)
    merged = judged(stocked, kernels.old)
    assert merged == early | {"fixed_in": kernels.new.version, "title": "the record", "reason": merged["reason"],
                              "remedy": "update", "remedy_release": kernels.new.version}

    stocked.refit("cve", "rm", CVE)
    assert judged(stocked, kernels.old)["verdict"] == "not-built"


def test_a_decision_carries_to_later_kernels_until_its_evidence_changes(stocked, kernels, feed):
    def change(pairs, **details):
        feed.add(CVE, pairs, **details)
        stocked.refit("feed", "add", "cna", feed)
        return judged(stocked, kernels.new)

    stocked.refit("kernel", "publish", kernels.new)
    change("5.0:7.0")
    stocked.refit("cve", "decide", CVE, "--verdict=never-affected", "--reason=not reachable", "--author=ops")
    stocked.restart()

    later = change("5.0:6.6.9 5.0:7.0")
    assert (later["verdict"], later["decision"]["author"], later["decision"]["token"]) == ("never-affected", "ops", "admin")
    assert triage(stocked, kernels.new)["dismissed_by_people"] == 1

    reopened = change("5.0:7.0", files=["kernel/fork.c", "kernel/exit.c"])
    assert reopened["verdict"] == "affected" and "reopened" in reopened["reason"] and reopened["lapsed_decision"]

    assert change("5.0:7.0")["verdict"] == "never-affected"
    stocked.call("PUT", "/v1/feeds/ours", CVE.encode())
    assert judged(stocked, kernels.new)["verdict"] == "affected"

    stocked.refit("cve", "decide", CVE, "--undo")
    assert stocked.get(f"/v1/cves/{CVE}")["decisions"] == []


def test_what_a_person_kept_open_is_not_dismissed_by_new_evidence(stocked, kernels, feed):
    feed.add(CVE, files=["fs/btrfs/inode.c"])
    stocked.refit("feed", "add", "cna", feed)
    stocked.refit("cve", "decide", CVE, "--verdict=affected", "--reason=the same code is in ext4")
    stocked.refit("cve", "decide", CVE, "--priority=escalation", "--reason=there is a proof of concept")
    assert "ext4" in judged(stocked, kernels.old)["decision"]["reason"]

    feed.add(CVE, files=["fs/btrfs/file.c"])
    stocked.refit("feed", "add", "cna", feed)

    now = judged(stocked, kernels.old)
    assert (now["verdict"], now["priority"]) == ("review", "escalation")


def test_an_upgrade_and_the_options_are_asked_of_published_kernels(stocked, kernels, feed):
    feed.add(CVE, files=["net/ipv6/route.c"])
    stocked.refit("feed", "add", "cna", feed)
    stocked.refit("kernel", "publish", kernels.new)

    report = triage(stocked, kernels.new, f"?against={kernels.old.digest}&by_option=true")

    assert report["upgrade"]["from"]["digest"] == kernels.old.digest and len(report["upgrade"]["closes"]) == 39
    assert "CONFIG_IPV6" in [option["option"] for option in report["options"]]


@pytest.mark.parametrize("arguments, words", [
    ("add CVE-1", "not a CVE id"),
    (f"add {CVE} --introduced 6.1 --fixed 5.4", "later than"),
    (f"add {CVE} --commit abc123", "40 hex"),
    (f"decide {CVE} --verdict fixed", "reason"),
    (f"decide {CVE} --reason why", "a verdict, a priority or both"),
    (f"decide {CVE} --reason why --verdict rejected", "only the CNA"),
])
def test_a_bad_note_is_refused(stocked, arguments, words):
    assert words in stocked.refit("cve", *arguments.split(), status=2).stderr


def test_no_slip_in_adding_a_cve_dismisses_it(stocked, kernels):
    for files in ["fs/btrfs/inode.c,kernel/fork.c", "fs/btrfs/inode.c kernel/fork.c", "kernel/fork.c:120"]:
        assert "one path" in stocked.refit("cve", "add", CVE, "--file", files, status=2).stderr

    stocked.refit("cve", "add", CVE, "--file=kernel/fork.c", "--priority=exploited")
    stocked.refit("cve", "add", CVE, "--file=fs/btrfs/inode.c")

    assert {"verdict": "affected", "priority": "exploited"}.items() <= judged(stocked, kernels.old).items()
