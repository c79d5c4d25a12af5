"""Going past the limits of the files that Refit reads. An archive need only announce a size to be refused for it."""
import gzip
import http.server
import json
import tarfile
import threading

import pytest

from tests.e2e.harness import refit, run
from tests.e2e.records import Repository, commit, record
from tests.limits import limit, names_figure
from tests.places import RELEASE_PROGRAMS

CVE = "CVE-2026-1000"
END_OF_TAR = bytes(1024)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REFIT_CACHE", str(tmp_path / "cache"))


def write(name, contents):
    with open(name, "wb") as file:
        file.write(contents if isinstance(contents, bytes) else contents.encode())
    return name


def header(name, size=0):
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf(tarfile.GNU_FORMAT)


def entry(name, contents=b""):
    return header(name, len(contents)) + contents + bytes(-len(contents) % 512)


def package(member, size):
    """A Debian package, up to its first member's contents."""
    return f"!<arch>\n{member:40}{100644:<8}{size:<10}`\n".encode()


def packed(contents):
    return gzip.compress(contents, 1)


def triage(*arguments):
    return "triage", "--version=6.1.1", *arguments


def build(*arguments):
    refit("kernel", "keygen", "signing")
    return "kernel", "build", "--key=signing.key", *arguments


def coordinator_with(**settings):
    return "refit-coordinator", "--init", "--config", write("config", json.dumps({"state": "state", **settings}))


def agent_with(**settings):
    refit("kernel", "keygen", "signing")
    return "refit-agent", "--config", write("config", json.dumps(
        {"coordinator": "https://127.0.0.1:9", "trusted_keys": "signing.pub", "name": "a", "state": "state", **settings}))


@pytest.mark.parametrize("constant, command", [
    ("DOCUMENT_SIZE_MAX", lambda n: ("policy", "check", write("policy", "#" * n), "example.com")),
    ("DOCUMENT_DEPTH_MAX", lambda n: ("policy", "check", write("policy", "[" * n + "a" + "]" * n), "example.com")),
    ("KEY_FILE_SIZE_MAX", lambda n: ("kernel", "verify", "bundle", "--key", write("key.pub", "a" * n))),
    ("manifest.h:MANIFEST_SIZE_MAX", lambda n: ("kernel", "inspect", write("bundle", entry("manifest.json", bytes(n))))),
    ("SIGNATURE_SIZE_MAX", lambda n: ("kernel", "inspect", write(
        "bundle", entry("manifest.json", b"{}") + entry("manifest.json.minisig", bytes(n))))),
    ("PATCH_SIZE_MAX", lambda n: build("--source=.", "--patch", write("patch", bytes(n)))),
    ("PATCHES_MAX", lambda n: build("--source=.", "--series", write("series", f"{write('patch', '')}\n" * n))),
    ("SERIES_SIZE_MAX", lambda n: build("--source=.", "--series", write("series", "#" * n))),
    ("FRAGMENT_SIZE_MAX", lambda n: build("--source=.", "--config", write("fragment", "#" * n))),
    ("PACKED_SIZE_MAX", lambda n: build("--source", write("linux.deb", package("data.tar", n)))),
    ("source.c:UNPACKED_SIZE_MAX", lambda n: build("--source", write(
        "linux.deb", package("control.tar", 512) + header("control", n)))),
    ("JOBS_MAX", lambda n: build("--source=.", f"--jobs={n}")),
    ("FILE_LIST_SIZE_MAX", lambda n: triage("--feed=.", "--compiled", write("list", b"a" * n), "--tree=list")),
    ("compressed-file.c:TEXT_SIZE_MAX", lambda n: triage("--feed", write("table.gz", packed(b"a" * n)))),
    ("FEED_UNPACKED_SIZE_MAX", lambda n: triage("--feed", write("feed.tar", header("large", n)))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_past_a_limit_is_refused(constant, command):
    result = refit(*command(limit(constant) + 1), status=None)

    assert result.returncode in (1, 2) and names_figure(result.stderr, constant), result.stderr


@pytest.mark.parametrize("constant, command", [
    ("WEBHOOKS_MAX", lambda n: coordinator_with(
        webhooks={f"w{number}": {"url": "http://127.0.0.1:9", "format": "slack"} for number in range(n)})),
    ("restore.c:UNPACKED_SIZE_MAX", lambda n: ("refit-coordinator", "--config", write("config", "state: state"),
                                               "--restore", write("backup", header("refit.db", n)))),
    ("restore.c:MANIFEST_SIZE_MAX", lambda n: ("refit-coordinator", "--config", write("config", "state: state"),
                                               "--restore", write("backup", entry("backup.json", b" " * n) + END_OF_TAR))),
    ("API_ADDRESSES_MAX", lambda n: agent_with(coordinator=["https://127.0.0.1:9"] * n)),
    ("RESOLVERS_MAX", lambda n: agent_with(resolvers=["127.0.0.1"] * n)),
    ("CA_FILE_SIZE_MAX", lambda n: agent_with(upstream_ca_file=write("ca", "a" * n))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_daemon_given_too_much_does_not_start(constant, command):
    result = run(*command(limit(constant) + 1), status=None)

    assert result.returncode in (1, 2) and names_figure(result.stderr, constant), result.stderr


def many_records(count):
    """Patches one header, since tarfile takes too long to make so many."""
    first = header("CVE-2026-0000000.dyad")
    checksum = int(first[148:154], 8) - sum(b"0000000")
    digits = (b"%07d" % number for number in range(count))
    return b"".join(b"%s%s%s%06o%s" % (first[:9], each, first[16:148], checksum + sum(each), first[154:]) for each in digits)


def large_records(size):
    text = json.dumps(record(CVE, "5.0:0", files=["a" * 2**20])).replace(f'"cveID": "{CVE}",', "").encode()
    contents = packed(text + bytes(-len(text) % 512))
    names = [f"CVE-2026-{1000 + number}.json" for number in range(size // 2**20 + 1)]
    return b"".join(packed(header(name, len(text))) + contents for name in names)


@pytest.mark.parametrize("constant, archive", [
    ("records.c:ENTRIES_MAX", lambda n: packed(header("a") * 10_000) * (n // 10_000 + 1)),
    ("FEED_RECORDS_MAX", lambda n: packed(many_records(n))),
    ("FEED_KEPT_SIZE_MAX", large_records),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_small_archive_that_holds_too_much_is_no_feed(constant, archive):
    feed = write("feed.tar.gz", archive(limit(constant) + 1) + packed(END_OF_TAR))

    assert names_figure(run(RELEASE_PROGRAMS / "refit", *triage("--feed", feed), status=2).stderr, constant)


@pytest.mark.parametrize("constant, suffix, text", [
    ("RECORD_SIZE_MAX", ".json", lambda n: json.dumps(record(CVE, "5.0:5.1")).ljust(n)),
    ("RANGES_MAX", ".json", lambda n: json.dumps(record(CVE, " ".join(f"5.4.{fix}:5.4.{fix + 1}" for fix in range(1, n))))),
    ("RANGES_MAX", ".dyad", lambda n: "".join(f"5.0:{commit('a')}:5.1:{commit(str(fix))}\n" for fix in range(n))),
    ("ADVISORY_FILES_MAX", ".json", lambda n: json.dumps(record(CVE, "5.0:5.1", files=[f"{i}.c" for i in range(n)]))),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_record_past_a_limit_is_named_and_stays_open(tmp_path, constant, suffix, text):
    Repository(tmp_path).add(CVE, "5.0:5.1").with_suffix(suffix).write_text(text(limit(constant) + 1))

    result = refit(*triage("--feed=.", "--all", "--json"))

    assert CVE in result.stderr and names_figure(result.stderr, constant), result.stderr
    assert [cve["verdict"] for cve in json.loads(result.stdout)["cves"]] == ["review"]


@pytest.mark.parametrize("constant, tar", [
    ("IMAGE_CONTENTS_SIZE_MAX", lambda n: header("large", n)),
    ("IMAGE_ENTRIES_MAX", lambda n: b"".join(header(f"{top}/" + "a/" * 998 + "a") for top in range(n // 1000 + 1))),
], ids=["size", "files"])
def test_a_tar_that_holds_too_much_makes_no_image(coordinator, constant, tar):
    status, reply = coordinator.request("PUT", "/v1/images/a", packed(tar(limit(constant) + 1) + END_OF_TAR))

    assert status == 400 and names_figure(reply["error"]["message"], constant), reply


class Boaster(http.server.BaseHTTPRequestHandler):
    """Announces as many bytes as the path begins with, and sends none."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", self.path.split("/")[1])
        self.end_headers()


@pytest.mark.parametrize("constant, command", [
    ("FEED_SIZE_MAX", lambda url: triage("--feed", url)),
    ("PACKED_SIZE_MAX", lambda url: build("--version=6.1.1", "--mirror", url, "--keyring", write("keyring", ""))),
], ids=["feed", "source"])
def test_a_download_is_refused_by_its_announced_size(constant, command):
    with http.server.HTTPServer(("127.0.0.1", 0), Boaster) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        result = refit(*command(f"http://127.0.0.1:{server.server_port}/{limit(constant) + 1}"), status=None,
                       env={"no_proxy": "127.0.0.1"})

    assert result.returncode in (1, 2) and names_figure(result.stderr, constant), result.stderr
