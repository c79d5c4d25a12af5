"""`refit triage` with no server, on small records."""
import csv
import io
import json
import os
import zipfile

import jsonschema
import pytest

from tests.e2e.harness import refit
from tests.e2e.kernels import sign_again
from tests.e2e.records import FULL_CONTROL, ONLY_A_CRASH, Repository, commit, kev, record

CVE = "CVE-2026-1000"
NO_KEV = "There is no KEV catalogue, so which CVEs are exploited is unknown."
COMPILED = ["init/main.c", "kernel/fork.c", "kernel/sched/core.c", "kernel/locking/rtmutex.c", "include/net/ip_fib.h"]
LEFT_OUT = ["fs/btrfs/inode.c", "include/trace/events/btrfs.h", "arch/arm64/kvm/arm.c", "lib/Makefile", "lib/Kconfig"]


@pytest.fixture(params=["dyad", "json-only"])
def feed(request, tmp_path):
    return Repository(tmp_path / "vulns", dyads=request.param == "dyad")


@pytest.fixture
def build(tmp_path):
    (tmp_path / "compiled.txt").write_text("\n".join(COMPILED))
    (tmp_path / "tree.txt").write_text("\n".join(COMPILED + LEFT_OUT))
    return ["--version=6.1.170", "--compiled", tmp_path / "compiled.txt", "--tree", tmp_path / "tree.txt"]


def triage(feed, *options):
    return json.loads(refit("triage", "--feed", feed, "--json", *options).stdout)


def cves(feed, *options):
    return {cve["id"]: cve for cve in triage(feed, "--all", *options)["cves"]}


def verdicts(feed, *options):
    return {name: cve["verdict"] for name, cve in cves(feed, *options).items()}


VERSION_TRAPS = {
    "a backport brought the bug in":
        ("6.1.167:6.1.183 7.0:7.2", {"6.1.166": "never-affected", "6.1.170": "affected", "6.1.183": "fixed",
                                     "6.2": "never-affected"}),
    "a fix counts on its own branch only":
        ("4.14:6.1.170 4.14:7.0", {"6.1.169": "affected", "6.1.170": "fixed", "6.2": "affected", "7.0": "fixed"}),
    "the branch was never fixed": ("6.5:7.2 6.1.43:0", {"6.1.42": "never-affected", "6.1.170": "affected"}),
    "cpeApplicability is ignored": ("6.6:6.8", {"6.1.170": "never-affected", "6.12.1": "fixed"}),
    "fixed and brought back":
        ("4.12:4.18 5.8:6.1.175 5.8:7.1", {"5.4.1": "fixed", "6.1.170": "affected", "6.1.175": "fixed"}),
    "the last of two fixes counts": ("4.11:6.1.171 4.11:6.1.172 4.11:7.1", {"6.1.171": "affected", "6.1.172": "fixed"}),
    "fixed before it is introduced": ("5.10:5.2 5.10:5.10.110", {"6.1.170": "review"}),
    "a version with four parts":
        ("2.6.39.1:2.6.39.2 3.0:6.1.167 3.0:7.0", {"2.6.39.1": "affected", "2.6.39.2": "fixed", "6.1.166": "affected"}),
    "nobody knows when it came in": ("0:6.1.171 0:7.0", {"4.4.1": "affected", "6.1.171": "fixed", "7.0.1": "fixed"}),
    "a release candidate lacks its release's fix": ("5.0:7.1", {"7.1-rc3": "affected", "7.1": "fixed"}),
    "a release candidate has its release's bugs":
        ("7.0:7.1", {"6.19.9": "never-affected", "7.0-rc7": "affected", "7.0": "affected"}),
    "a stable candidate has its release's backports":
        ("6.1.171:6.1.183 7.0:7.2", {"6.1.170-rc1": "never-affected", "6.1.171-rc1": "affected"}),
}


@pytest.mark.parametrize("trap", VERSION_TRAPS)
def test_verdict_by_version(feed, trap):
    pairs, expected = VERSION_TRAPS[trap]
    feed.add(CVE, pairs)

    assert {version: verdicts(feed, "--version", version)[CVE] for version in expected} == expected


def test_no_spelling_of_a_pre_release_is_taken_for_the_release(tmp_path):
    Repository(tmp_path).add(CVE, "5.0:7.0")

    def judge(version):
        result = refit("triage", "--feed", tmp_path, "--json", "--version", version, status=None)
        return json.loads(result.stdout)["kernel"]["version"] if result.returncode == 0 else "refused"

    expected = dict.fromkeys(["v7.0-rc7", "7.0.0-rc7+", "7.0-RC7", "7.0rc7", "7.0~rc7-1~exp1", "7.0_rc7", "7.0-rc.7",
                              "7.0-0.rc7.fc44", "7.0-070000rc7-generic"], "7.0-rc7")
    expected |= dict.fromkeys(["7.0-rc", "7.0-rc0", "7.0-pre1", "7.0~git20260301", "7.0.0-next-20260301"], "refused")
    expected |= dict.fromkeys(["7.0-arch1", "7.0-1~bpo13+1", "7.0-preempt"], "7.0")
    assert {version: judge(version) for version in expected} == expected


@pytest.mark.parametrize("files, verdict", [
    (["kernel/locking/rtmutex.c"], "affected"),
    (["fs/btrfs/inode.c", "kernel/fork.c"], "affected"),
    (["include/net/ip_fib.h"], "affected"),
    (["include/trace/events/btrfs.h"], "not-built"),
    (["fs/btrfs/inode.c"], "not-built"),
    (["arch/arm64/kvm/arm.c"], "not-built"),
    (["fs/btrfs/new.c"], "not-built"),
    (["kernel/sched/syscalls.c"], "review"),
    (["kernel/sched/syscalls.c", "fs/btrfs/inode.c"], "review"),
    (["include/net/ip_fib.h", "fs/btrfs/inode.c"], "review"),
    (["lib/Makefile"], "review"),
    (["lib/Kconfig"], "review"),
    ([], "review"),
], ids=str)
def test_verdict_by_files(feed, build, files, verdict):
    feed.add(CVE, files=files)

    assert verdicts(feed, *build) == {CVE: verdict}
    assert verdicts(feed, "--version=6.1.170") == {CVE: "affected"}


def test_only_its_own_folder_rejects_a_record(feed, tmp_path):
    feed.path = tmp_path / "rejected"
    feed.add(CVE)
    feed.add("CVE-2026-1001", state="rejected")
    feed.add("CVE-2026-1002", state="rejected")
    feed.add("CVE-2026-1002")

    assert verdicts(tmp_path, "--version=6.1.1") == {CVE: "affected", "CVE-2026-1001": "rejected",
                                                     "CVE-2026-1002": "affected"}


def test_a_long_id_and_a_large_record_load(feed):
    feed.add("CVE-2026-143594", description="trace " * 30_000)

    assert verdicts(feed, "--version=6.1.1") == {"CVE-2026-143594": "affected"}


def test_a_dyad_file_is_preferred(tmp_path):
    Repository(tmp_path).add(CVE, "5.0:0")
    Repository(tmp_path, dyads=False).add(CVE, "6.6:0")

    assert verdicts(tmp_path, "--version=6.1.1") == {CVE: "affected"}


@pytest.mark.parametrize("options", [[], ["--all"]], ids=str)
@pytest.mark.parametrize("spoil", [
    lambda text: text[:len(text) // 2], lambda text: "", lambda text: "[]",
    lambda text: json.dumps(record("CVE-1999-0001", "5.0:5.1")), lambda text: text + " " * 5_000_000,
], ids=["cut short", "empty", "no record", "another's record", "too large"])
def test_a_bad_record_is_named_and_left_open_and_the_rest_load(feed, spoil, options):
    path = feed.add(CVE, "5.0:5.1")
    path.write_text(spoil(path.read_text()))
    feed.add("CVE-2026-1001")

    result = refit("triage", "--feed", feed, "--version=6.1.1", "--json", *options)

    assert CVE in result.stderr
    assert {cve["id"]: cve["verdict"] for cve in json.loads(result.stdout)["cves"]} == {
        CVE: "review", "CVE-2026-1001": "affected"}


def zipped(files):
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return contents.getvalue()


def test_cvelist_is_read_from_a_zip_in_a_zip_and_only_for_the_kernel(tmp_path):
    ours = {"assignerOrgId": "416baaa9-dc9f-4396-8d5f-8c081fb06d67", "assignerShortName": "Linux"}
    published = record(CVE, "5.0:0", datePublished="2026-04-22T08:15:10.123", **ours)
    published["containers"]["adp"] = [record(CVE, "5.0:5.1")["containers"]["cna"]]
    records = {
        CVE: published,
        "CVE-2026-1001": {"cveMetadata": {"state": "REJECTED", **ours}, "containers": {"cna": {}}},
        "CVE-2026-1002": record("CVE-2026-1002", "5.0:0", assignerOrgId="another", assignerShortName="example"),
    }
    inner = zipped({f"cves/2026/1xxx/{name}.json": json.dumps(value) for name, value in records.items()})
    (tmp_path / "all.zip").write_bytes(zipped({"cves.zip": inner}))
    (tmp_path / "cut.zip").write_bytes(zipped({"cves.zip": inner[:len(inner) // 2]}))

    found = cves(tmp_path / "all.zip", "--version=6.1.1")

    assert {name: cve["verdict"] for name, cve in found.items()} == {CVE: "affected", "CVE-2026-1001": "rejected"}
    assert found[CVE]["disclosed"] == "2026-04-22T08:15:10.123Z"
    assert "cut short" in refit("triage", "--feed", tmp_path / "cut.zip", "--version=6.1.1", status=2).stderr


def test_a_feed_that_is_stale_or_older_than_the_kernel_is_flagged(feed):
    feed.add(CVE, "5.0:6.1.183")
    assert triage(feed, "--version=6.1.183")["warnings"] == [NO_KEV]
    assert "older than this kernel" in refit("triage", "--feed", feed, "--version=6.1.195", "--csv").stderr

    for path in feed.path.rglob("CVE-*"):
        os.utime(path, (1_000_000_000, 1_000_000_000))
    assert triage(feed, "--version=6.1.183")["warnings"] == ["The feed is stale: it holds nothing after 2001-09-09.", NO_KEV]


@pytest.mark.parametrize("details, priority", [
    ({"cvss": FULL_CONTROL}, "escalation"),
    ({"cvss": ONLY_A_CRASH}, "routine"),
    ({"cvss": FULL_CONTROL.replace("AV:L", "AV:P")}, "routine"),
    ({"cvss": ONLY_A_CRASH, "title": "fix a double-free"}, "escalation"),
    ({"description": "BUG: KASAN: slab-use-after-free in f"}, "escalation"),
    ({"title": "fix OOB access"}, "escalation"),
    ({"title": "fix an out-of-bounds read"}, "routine"),
    ({"title": "fix a race", "files": ["net/sched/sch_api.c"]}, "escalation"),
    ({"title": "fix a race", "files": ["drivers/iio/adc.c"]}, "routine"),
    ({"title": "fix a trace event's memory leak", "files": ["mm/slub.c"]}, "routine"),
], ids=str)
def test_priority_follows_the_vector_the_class_and_the_subsystem(tmp_path, details, priority):
    Repository(tmp_path).add(CVE, **details)

    assert cves(tmp_path, "--version=6.1.1")[CVE]["priority"] == priority


@pytest.mark.parametrize("text", [
    json.dumps({"count": 1, "vulnerabilities": [{"cveID": CVE, "vendorProject": "Android"}]}),
    f"cveID,vendorProject,dateAdded\r\n{CVE},Linux,2026-05-01\r\n",
    f"\ufeff# seen in our logs\n- {CVE.lower()}  # twice\n",
    f'["CVE-2020-0001", "{CVE}"]',
], ids=["kev", "kev as csv", "list", "json list"])
def test_a_listed_cve_is_exploited_and_can_fail_the_run(tmp_path, text):
    Repository(tmp_path).add(CVE)
    (tmp_path / "list").write_text(text)
    command = ["triage", "--feed", tmp_path, "--version=6.1.1"]

    assert cves(tmp_path, "--version=6.1.1", "--kev", tmp_path / "list")[CVE]["priority"] == "exploited"
    refit(*command, "--kev", tmp_path / "list")
    refit(*command, "--kev", tmp_path / "list", "--fail-on=escalation", "--summary", status=1)
    (tmp_path / "list").write_text(kev(("CVE-2026-2000", "Example", "Server")))
    refit(*command, "--kev", tmp_path / "list", "--fail-on=escalation")


def test_with_no_list_of_exploited_cves_none_are_not_counted_as_zero(tmp_path):
    Repository(tmp_path).add(CVE)
    (tmp_path / "mine").write_text("CVE-2026-2000\n")
    command = ["triage", "--feed", tmp_path, "--version=6.1.1"]

    for priority in ["exploited", "escalation"]:
        result = refit(*command, "--fail-on", priority, status=1)
        assert "cannot be known" in result.stderr and "Open: exploited unknown, 0 escalation, 1 routine." in result.stdout
    assert triage(tmp_path, "--version=6.1.1")["open_by_priority"] == {"exploited": None, "escalation": 0, "routine": 1}
    assert "has no record" in refit(*command, "--kev", tmp_path / "mine", "--fail-on=exploited", status=1).stderr


def test_a_stale_feed_cannot_pass_the_run(tmp_path):
    Repository(tmp_path).add(CVE, "5.0:5.1")
    catalogue = json.loads(kev((CVE, "Linux", "Kernel")))
    (tmp_path / "fresh").write_text(json.dumps(catalogue))
    (tmp_path / "stale").write_text(json.dumps(catalogue | {"dateReleased": "2020-01-01T00:00:00Z"}))
    command = ["triage", "--feed", tmp_path, "--version=6.1.1", "--fail-on=routine", "--kev"]

    assert "Next: nothing" in refit(*command, tmp_path / "fresh").stdout
    assert "open: the KEV catalogue is stale" in refit(*command, tmp_path / "stale", status=1).stderr

    for path in tmp_path.rglob("CVE-*"):
        os.utime(path, (1e9, 1e9))
    assert "open: the CNA's records are stale" in refit(*command, tmp_path / "fresh", status=1).stderr


def test_with_no_cna_records_nothing_open_is_not_shown_as_known(tmp_path):
    (tmp_path / "changelog").write_text(
        "linux (6.1.176-1) bookworm; urgency=high\n\n  * New upstream stable update:\n"
        f"    https://www.kernel.org/pub/linux/kernel/v6.x/ChangeLog-6.1.176\n    - mend it ({CVE})\n\n"
        " -- A <a@example.com>  Fri, 08 May 2026 21:59:49 +0200\n")

    result = refit("triage", "--feed", tmp_path / "changelog", "--version=6.1.176", "--fail-on=routine", status=1)

    assert "Open: exploited unknown, escalation unknown, routine unknown." in result.stdout
    assert "No CVE here is open" not in result.stdout and "no CNA records" in result.stderr.splitlines()[-1]
    assert set(triage(tmp_path / "changelog", "--version=6.1.176")["open_by_priority"].values()) == {None}


@pytest.mark.parametrize("as_csv", [False, True], ids=["json", "csv"])
def test_a_kernel_cve_in_kev_from_another_cna_is_judged_or_open_for_review(tmp_path, as_csv):
    Repository(tmp_path).add(CVE)
    entries = [("CVE-2024-1086", "Linux", "Kernel"), ("CVE-2026-2000", "Android", "Kernel"),
               ("CVE-2026-3000", "Apple", "Kernel")]
    rows = "".join(f'{",".join(entry)},2026-05-01,"See\nCVE-2026-1000"\n' for entry in entries)
    (tmp_path / "kev").write_text(f"cveID,vendorProject,product,dateAdded,notes\n{rows}" if as_csv else kev(*entries))

    def exploited(version):
        found = cves(tmp_path, "--version", version, "--kev", tmp_path / "kev")
        return {name: cve["verdict"] for name, cve in found.items() if cve["priority"] == "exploited"}

    assert exploited("6.1.75") == {"CVE-2024-1086": "affected", "CVE-2026-2000": "review"}
    assert exploited("6.1.76") == {"CVE-2024-1086": "fixed", "CVE-2026-2000": "review"}


def test_since_keeps_an_old_cve_that_is_newly_exploited(tmp_path):
    Repository(tmp_path).add(CVE, datePublished="2026-01-01T00:00:00Z")
    (tmp_path / "kev").write_text(kev((CVE, "Linux", "Kernel")))
    command = ["triage", "--feed", tmp_path, "--version=6.1.1", "--kev", tmp_path / "kev", "--fail-on=exploited"]

    refit(*command, "--since=2026-04-30", status=1)
    refit(*command, "--since=2026-05-02")


def test_a_mistyped_id_in_a_list_is_refused_with_its_line(tmp_path):
    Repository(tmp_path).add(CVE)
    (tmp_path / "list").write_text(f"\nCVE-26-1000\n{CVE}\n")

    assert "line 2" in refit("triage", "--feed", tmp_path, "--version=6.1.1", "--kev", tmp_path / "list", status=2).stderr


@pytest.fixture
def mixed(tmp_path):
    feed = Repository(tmp_path / "vulns")
    feed.add("CVE-2026-1001", "5.0:6.1.175 5.0:7.0", cvss=FULL_CONTROL)
    feed.add("CVE-2026-1002", "5.0:6.1.172 5.0:7.0", title='=HYPERLINK("x"), \x1b[2J')
    feed.add("CVE-2026-1003", "5.0:7.0")
    feed.add("CVE-2026-1004", "6.1.171:0 7.0:7.1")
    feed.add("CVE-2026-1005", "5.0:6.1.100", files=["kernel/sched/syscalls.c"])
    feed.add("CVE-2026-1006", files=["fs/btrfs/inode.c"])
    feed.add("CVE-2026-1007", files=["lib/Makefile"])
    feed.add("CVE-2026-1008", state="rejected")
    return feed


def test_the_reading_list_puts_what_can_ship_first_and_ends_with_the_next_step(mixed, build):
    text = refit("triage", "--feed", mixed, *build).stdout
    order = ["Fixed in 6.1.175: ship it", "CVE-2026-1001", "CVE-2026-1002", "No fix on this branch yet",
             "CVE-2026-1003", "CVE-2026-1007", "refit kernel build --version 6.1.175"]

    assert sorted(order, key=text.index) == order and order[-1] in text.splitlines()[-1]
    assert "CVE-2026-1006" not in text and "\x1b" not in text


def test_since_keeps_new_and_undated_records(mixed, build, tmp_path):
    (tmp_path / "dates.tsv").write_text("cve\tfirst_seen\nCVE-2026-1001\t2026-03-01\nCVE-2026-1002\t2026-06-01T10:00:00Z\n")

    report = triage(mixed, *build, "--feed", tmp_path / "dates.tsv", "--since=2026-06-01")

    assert {cve["id"] for cve in report["cves"]} == {"CVE-2026-1002", "CVE-2026-1003", "CVE-2026-1007"}
    assert "6 records have no date" in report["warnings"][0]


def test_against_shows_what_an_upgrade_closes_and_opens(mixed, build):
    upgrade = triage(mixed, *build, "--against=6.1.172")["upgrade"]

    assert (upgrade["from"]["version"], upgrade["to"]["version"]) == ("6.1.170", "6.1.172")
    assert [[cve["id"] for cve in upgrade[key]] for key in ["closes", "opens"]] == [["CVE-2026-1002"], ["CVE-2026-1004"]]
    assert upgrade["opens"][0]["title"] == "a bug"


def test_no_csv_cell_can_run_as_a_formula(mixed, build):
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(refit("triage", "--feed", mixed, *build, "--csv").stdout))}

    assert len(rows) == 4 and rows["CVE-2026-1002"]["title"] == "'=HYPERLINK(\"x\"), ?[2J"


def test_openvex_passes_its_schema(mixed, build, data):
    document = json.loads(refit("triage", "--feed", mixed, *build, "--openvex").stdout)

    jsonschema.validate(document, json.loads((data / "cve/openvex_json_schema_0.2.0.json").read_text()))
    assert {s["vulnerability"]["name"][-1]: s["status"] for s in document["statements"]} == {
        "1": "affected", "2": "affected", "3": "affected", "4": "not_affected", "5": "fixed", "6": "not_affected",
        "7": "under_investigation", "8": "not_affected"}


@pytest.mark.parametrize("version, purl", [("6.1.170-3", "6.1.170"), ("7.0-rc7", "7.0.0-rc7"), ("6.1.170+", "6.1.170%2B")])
def test_openvex_names_the_kernel_as_syft_does(mixed, version, purl):
    document = json.loads(refit("triage", "--feed", mixed, "--version", version, "--openvex").stdout)

    assert {statement["products"][0]["@id"] for statement in document["statements"]} == {f"pkg:generic/linux-kernel@{purl}"}


def test_openvex_names_a_bundle_by_its_release_and_by_its_digest(mixed, kernels):
    document = json.loads(refit("triage", "--feed", mixed, "--bundle", kernels.new, "--openvex").stdout)

    assert [product["@id"] for product in document["statements"][0]["products"]] == [
        f"pkg:generic/linux-kernel@{kernels.new.release}",
        f"pkg:generic/linux@{kernels.new.version}?checksum=sha256:{kernels.new.digest}"]


@pytest.fixture
def patched(kernels, tmp_path):
    """A real bundle, said to have been built with these patches."""
    def patched(*texts):
        files = kernels.old.files()
        vmlinux = {"vmlinux": files.pop("vmlinux")}
        patches = {f"patches/{number:04}.patch": text.encode() for number, text in enumerate(texts, 1)}
        return sign_again(files | patches | vmlinux, kernels.key, tmp_path / "patched.bundle", version="6.1.170",
                          patches=[{"name": "local.patch", "file": name} for name in patches])

    return patched


@pytest.mark.parametrize("header, verdict", [
    ("From {} Mon Sep 17 00:00:00 2001", "fixed"),
    ("commit {} upstream.", "fixed"),
    ("[ Upstream commit {} ]", "fixed"),
    ("(cherry picked from commit {})", "fixed"),
    ("Origin: https://git.example.com/linus/{}", "fixed"),
    ("Fixes: {}", "affected"),
    ("commit {} was not enough", "affected"),
    ("+/* commit {} upstream. */", "affected"),
    ("commit {0} upstream.\n\nThis reverts commit {0}.", "affected"),
])
def test_a_patch_closes_the_cve_whose_fixing_commit_it_carries(feed, patched, header, verdict):
    feed.add(CVE, "5.0:6.6.10 5.0:7.0")

    assert verdicts(feed, "--bundle", patched(header.format(commit(CVE + "7.0")) + "\n")) == {CVE: verdict}


def test_a_fix_of_two_commits_needs_both(feed, patched):
    feed.add(CVE, "5.0:6.1.171 5.0:6.1.172 5.0:7.0")
    first, second = (f"commit {commit(CVE + fix)} upstream.\n" for fix in ["6.1.171", "6.1.172"])

    assert [verdicts(feed, "--bundle", patched(*texts))[CVE] for texts in [[first], [second], [first, second]]] == [
        "affected", "affected", "fixed"]


def test_a_patch_that_reverts_a_fix_reopens_it(feed, patched):
    feed.add(CVE, "5.0:6.1.100 5.0:6.5")

    [cve] = triage(feed, "--bundle", patched(f"This reverts commit {commit(CVE + '6.1.100')}.\n"))["cves"]

    assert (cve["verdict"], cve["title"]) == ("review", "a bug") and "reverts" in cve["reason"]


def test_a_debian_patch_closes_its_cve_from_that_package_on(feed, tmp_path):
    feed.add(CVE, "5.0:7.0")
    feed.add("CVE-2026-1001", "5.0:7.0")
    (tmp_path / "changelog").write_text(
        f"linux (6.1.176-2) bookworm; urgency=high\n\n  * mend it\n    ({CVE})\n"
        '  * Revert "mend the other (CVE-2026-1001)"\n\n -- A <a@example.com>  Fri, 08 May 2026 21:59:49 +0200\n')

    found = [verdicts(feed, "--feed", tmp_path / "changelog", "--version", v) for v in ["6.1.176", "6.1.176-1", "6.1.176-2"]]

    assert [each[CVE] for each in found] == ["affected", "affected", "fixed"]
    assert found[2]["CVE-2026-1001"] == "affected"


def test_options_are_ranked_by_what_each_alone_would_dismiss(tmp_path, kernels, build):
    feed = Repository(tmp_path / "vulns")
    feed.add("CVE-2026-1001", files=["net/ipv6/route.c"], cvss=FULL_CONTROL)
    feed.add("CVE-2026-1002", files=["net/ipv6/udp.c", "net/ipv4/udp.c"])
    feed.add("CVE-2026-1003", files=["fs/ext4/inode.c", "kernel/fork.c"])

    options = triage(feed, "--bundle", kernels.old, "--by-option")["options"]

    assert options == [{"option": "CONFIG_IPV6", "open": 1, "urgent": 1, "cves": ["CVE-2026-1001"]}]
    assert "Makefiles" in refit("triage", "--feed", feed, *build, "--by-option", status=2).stderr


def test_of_two_feeds_the_fresher_decides(tmp_path):
    old, new = Repository(tmp_path / "old"), Repository(tmp_path / "new")
    old.add(CVE, "5.0:6.1.160")
    new.add(CVE, "5.0:6.1.180")
    for path in (tmp_path / "old").rglob("*"):
        os.utime(path, (1e9, 1e9))

    for first, second in [(old, new), (new, old)]:
        assert verdicts(first, "--feed", second, "--version=6.1.170") == {CVE: "affected"}


def test_a_kernel_described_in_a_misleading_way_is_refused(feed, build, tmp_path):
    feed.add(CVE)
    (tmp_path / "compiled.txt").write_text("init/main.c\nkernel/fork.c\n")

    assert "no headers" in refit("triage", "--feed", feed, *build, status=2).stderr
    assert "distribution" in refit("triage", "--feed", feed, "--version=6.1.0-45-amd64", status=2).stderr


def test_a_list_of_compiled_files_that_would_dismiss_too_much_is_refused(feed, build, tmp_path):
    feed.add(CVE, files=["net/socket.c"])
    whole = [*COMPILED, "net/core/dev.c", "net/socket.c"]
    (tmp_path / "tree.txt").write_text("\n".join(whole + LEFT_OUT))

    def attempt(paths, status):
        (tmp_path / "compiled.txt").write_text("\n".join(paths))
        return refit("triage", "--feed", feed, *build, status=status)

    assert "1 routine" in attempt(["# a build", *whole, "include/generated/bounds.h", "kernel/made.c"], 0).stdout
    assert "lacks net/socket.c" in attempt(whole[:-1], 2).stderr
    for path in ["/src/linux/net/socket.c", "linux/net/socket.c", "net\\socket.c", "net/socket.o", "net/sock"]:
        assert f"line 7 ({path})" in attempt([*whole[:-1], path], 2).stderr


def test_a_build_that_has_not_finished_is_refused(feed, tmp_path):
    feed.add(CVE)
    for name, text in {"Makefile": "VERSION = 6\nPATCHLEVEL = 1\nSUBLEVEL = 170\n", "init/main.c": "", "include/a.h": "",
                       "init/.main.o.cmd": "source_init/main.o := init/main.c\n  include/a.h \\\n"}.items():
        (tmp_path / "linux" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "linux" / name).write_text(text)

    assert "no vmlinux" in refit("triage", "--feed", feed, "--build-dir", tmp_path / "linux", status=2).stderr
    (tmp_path / "linux/vmlinux").touch()
    assert list(verdicts(feed, "--build-dir", tmp_path / "linux")) == [CVE]


def test_no_id_on_an_operators_list_is_lost(feed, tmp_path):
    for number in range(1, 5):
        feed.add(f"CVE-2026-100{number}")
    (tmp_path / "mine").write_text("Copy Fail: CVE-2026-1001\nCVE-2026-1002 and CVE-2026-1003\n7,CVE-2026-99999\n")
    (tmp_path / "dated").write_text("cve,added\nCVE-2026-1001,2026-01-01\n")

    result = triage(feed, "--version=6.1.170", "--kev", tmp_path / "mine")

    assert sum(cve["priority"] == "exploited" for cve in result["cves"]) == 3 and "CVE-2026-99999" in str(result["warnings"])
    assert "--kind" in refit("triage", "--feed", feed, "--feed", tmp_path / "dated", "--version=6.1.170", status=2).stderr
