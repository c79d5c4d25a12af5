"""What can be done about each open CVE, and the reader's tools."""
import csv
import io
import json
import os
import time

import jsonschema
import pytest

from tests.e2e.harness import refit
from tests.e2e.kernels import sign_again
from tests.e2e.records import FULL_CONTROL, Repository
from tests.e2e.test_triage import cves, triage

UPDATE, BRANCH, NEVER, NONE, CLOSED = (f"CVE-2026-100{number}" for number in range(5))


@pytest.fixture
def feed(tmp_path, kernels):
    """6.1, 6.12 and 7.1 are maintained, and 6.13 has ended."""
    feed = Repository(tmp_path / "vulns")
    feed.add(UPDATE, f"5.10:{kernels.new.version} 5.10:6.12.9 5.10:7.1.2 5.10:7.2", cvss=FULL_CONTROL)
    feed.add(BRANCH, "5.10:6.13.2 5.10:6.14", files=["net/ipv6/route.c"])
    feed.add(NEVER, "6.1.100:0", cvss=FULL_CONTROL)
    feed.add(NONE, "5.10:7.3-rc1", files=["kernel/events/core.c"])
    feed.add(CLOSED, "5.10:6.1.150 5.10:6.12.5 5.10:7.1.1 5.10:7.2")
    return feed


def listed(report):
    return {cve["id"] for cve in report["cves"]}


def test_each_open_cve_has_a_remedy(feed, kernels):
    assert {name: (cve["remedy"], cve["remedy_release"]) for name, cve in cves(feed, "--bundle", kernels.old).items()} == {
        UPDATE: ("update", kernels.new.version), BRANCH: ("branch", "7.1.2"), NEVER: ("branch", "6.12.9"), NONE: ("none", None),
        CLOSED: (None, None)}
    assert "Of those known: 1 by an update, 2 only on a newer branch, 1 with no fix." in refit(
        "triage", "--feed", feed, "--bundle", kernels.old).stdout


@pytest.mark.parametrize("options, expected", [
    (["--remedy=update,none"], {UPDATE, NONE}),
    (["--remedy=branch", "--priority=escalation"], {NEVER}),
    (["--verdict=fixed"], {CLOSED}),
    (["--priority=routine", "--all"], {BRANCH, NONE, CLOSED}),
    (["--verdict=fixed", "--verdict=review", "--remedy=none"], set()),
])
def test_the_list_is_filtered_alike_here_and_on_a_coordinator(stocked, feed, kernels, options, expected):
    stocked.refit("feed", "add", "cna", feed)

    assert listed(triage(feed, "--bundle", kernels.old, *options)) == listed(stocked.json("triage", *options)) == expected


def test_a_wrong_filter_is_refused(feed):
    assert "one or more of update, branch, none" in refit("triage", "--feed", feed, "--version=6.1.1", "--remedy=upgrade",
                                                          status=2).stderr


def test_a_rollout_brings_the_first_remedy_to_zero_everywhere(fleet, feed, kernels):
    def figures():
        by_remedy, metrics = fleet.json("latency")["summary"]["by_remedy"], fleet.get("/metrics").decode()
        assert fleet.json("status")["by_remedy"] == by_remedy
        for name, counts in by_remedy.items():
            assert fleet.json("coverage")["kernels"][0]["open_by_remedy"][name] == counts["open"]
            assert f'refit_remedy_sandboxes{{priority="any",remedy="{name}"}} {counts["sandboxes"]}\n' in metrics
        return [(counts["open"], counts["sandboxes"]) for counts in by_remedy.values()]

    fleet.add_agent()
    fleet.create("a", "b")
    assert "update unknown unknown" in " ".join(fleet.refit("status").stdout.split())
    fleet.refit("feed", "add", "cna", feed)
    assert figures() == [(1, 2), (2, 2), (1, 2)] and fleet.json("coverage", UPDATE)["remedy"] == "update"

    fleet.roll_out(kernels.new)

    assert figures() == [(0, 0), (2, 2), (1, 2)]
    assert fleet.refit("latency").stdout.split()[6:10] == ["DO", "update", "0", "0"]


def test_what_a_published_kernel_fixes_is_an_update_before_any_feed_says_so(stocked, feed, kernels, tmp_path):
    def remedy():
        return stocked.json("triage", kernels.old.digest, "--priority=routine")["open_by_remedy"]

    bundle = sign_again(kernels.new.files(), kernels.key, tmp_path / "a.bundle", fixes=[NONE])
    stocked.refit("feed", "add", "cna", feed)
    assert remedy() == {"update": 1, "branch": 2, "none": 1}

    stocked.refit("kernel", "publish", bundle)
    assert remedy() == {"update": 2, "branch": 2, "none": 0}

    stocked.refit("kernel", "revoke", bundle.digest, "--key", kernels.key)
    assert remedy() == {"update": 1, "branch": 2, "none": 1}


def test_advice_compares_the_maintained_branches_and_names_only_options_that_can_go(stocked, feed, kernels, tmp_path):
    (tmp_path / "dates").write_text("7.1.1 2099-01-01\n6.12.5 2099-01-03\n6.1.150 2099-01-11\n")
    stocked.refit("feed", "add", "cna", feed)
    assert "wait for backports is not known" in stocked.refit("kernel", "advise").stderr
    stocked.refit("feed", "add", "releases", tmp_path / "dates")

    advice = stocked.json("kernel", "advise")

    assert [(row["branch"], row["open"], row["urgent"], row["end_of_life"], (row["backport_wait"] or {}).get("median_seconds"))
            for row in advice["branches"]] == [("6.1", 3, 1, "2027-12", 10 * 86400), ("6.12", 2, 0, "2028-12", 2 * 86400),
                                               ("7.1", 1, 0, None, 0), ("7.2", 1, 0, None, None)]
    assert advice["recommended"] == "6.12" and [row["option"] for row in advice["options"]] == ["CONFIG_IPV6"]
    local = refit("kernel", "advise", "--feed", feed, "--feed", tmp_path / "dates", "--bundle", kernels.old)
    assert local.stdout == stocked.refit("kernel", "advise").stdout


def test_a_cve_is_shown_with_no_coordinator(feed, kernels):
    alone = refit("cve", "show", BRANCH.lower(), "--feed", feed).stdout
    judged = refit("cve", "show", BRANCH, "--feed", feed, "--bundle", kernels.old).stdout

    assert "net/ipv6/route.c" in alone and "VERDICT" not in alone and "net/ipv6/route.c is compiled" in judged
    assert "needs --feed" in refit("cve", "show", BRANCH, "--bundle", kernels.old, status=2).stderr


def test_every_export_says_how_old_its_records_are(feed, kernels):
    def export(option):
        return refit("triage", "--feed", feed, "--bundle", kernels.old, option).stdout

    as_of = json.loads(export("--json"))["records_as_of"]

    assert {row["records_as_of"] for row in csv.DictReader(io.StringIO(export("--csv")))} == {as_of}
    assert as_of[:10] in json.loads(export("--openvex"))["tooling"] and as_of[:10] in export("--summary")


def vex(path, *statements):
    path.write_text(json.dumps({"@context": "https://openvex.dev/ns/v0.2.0", "author": "Security", "statements": [
        {"vulnerability": {"name": name}, "products": [{"@id": "pkg:generic/linux"}], **rest} for name, rest in statements]}))
    return path


DISMISSED = {"status": "not_affected", "justification": "vulnerable_code_not_in_execute_path"}


def test_decisions_are_taken_from_an_openvex_file(stocked, feed, kernels, tmp_path):
    path = vex(tmp_path / "a.json", (NONE, DISMISSED), (CLOSED, {"status": "under_investigation"}),
               ("CVE-2026-9999", DISMISSED),
               (BRANCH, DISMISSED | {"products": [{"@id": "pkg:generic/linux@6.1.1"}, {"@id": "pkg:generic/linux-pam"}]}),
               (UPDATE, {"status": "affected", "timestamp": "2026-02-01T00:00:00Z"}),
               (UPDATE, DISMISSED | {"timestamp": "2026-01-01T00:00:00Z"}))
    stocked.refit("feed", "add", "cna", feed)

    imported = stocked.refit("cve", "import", path)

    assert "Imported 3 decisions" in imported.stdout and imported.stderr.count("1 OpenVEX statement was passed over") == 2
    assert listed(stocked.json("triage")) == listed(triage(feed, "--bundle", kernels.old, "--vex", path)) == {
        UPDATE, BRANCH, NEVER, CLOSED}
    assert stocked.get(f"/v1/cves/{NONE}")["decisions"][0]["author"] == "Security"


def test_a_statement_holds_only_for_the_builds_that_it_names(feed, kernels, tmp_path):
    def is_dismissed(*products):
        path = vex(tmp_path / "a.json", (NONE, DISMISSED | {"products": products}))
        return NONE not in listed(triage(feed, "--bundle", kernels.old, "--vex", path))

    def kernel(qualifiers="", **rest):
        return {"@id": f"pkg:generic/linux@{kernels.old.version}{qualifiers}", **rest}

    ours, other = kernel(f"?checksum=sha256:{kernels.old.digest}"), kernel(f"?checksum=sha256%3A{'a' * 64}")

    assert is_dismissed(other, ours) and is_dismissed(kernel("?arch=x86_64", hashes={"sha-256": kernels.old.digest}))
    assert not is_dismissed(kernel(), other, {"@id": "pkg:oci/image"})
    assert not is_dismissed(kernel(hashes={"sha-256": "a" * 64}))
    assert not is_dismissed(kernel("?checksum=sha512:aa")) and not is_dismissed(kernel("?arch=arm64"))


def test_an_older_statement_dismisses_nothing_that_was_kept_open_since(stocked, feed, tmp_path):
    stocked.refit("feed", "add", "cna", feed)
    stocked.refit("cve", "decide", NONE, "--verdict=affected", "--reason=it was reproduced")
    march = DISMISSED | {"timestamp": "2026-03-01T00:00:00Z"}
    updated = {"status": "affected", "timestamp": "2026-02-01T00:00:00Z", "last_updated": "2026-06-01T00:00:00Z"}

    imported = stocked.refit("cve", "import", vex(tmp_path / "a.json", (NONE, march), (BRANCH, updated), (BRANCH, march)))

    assert "a later decision keeps the CVE open" in imported.stderr and {NONE, BRANCH} <= listed(stocked.json("triage"))


@pytest.mark.parametrize("statement, words", [({"status": "not_affected"}, "needs a justification"),
                                              ({"status": "fine"}, "its status must be"),
                                              ({"status": "affected", "timestamp": "2026-06-01T00:00:00"}, "and a zone")])
def test_one_bad_statement_imports_nothing(stocked, feed, tmp_path, statement, words):
    stocked.refit("feed", "add", "cna", feed)

    refusal = stocked.refit("cve", "import", vex(tmp_path / "a.json", (NONE, DISMISSED), (BRANCH, statement)), status=2).stderr

    assert "statement 2" in refusal and words in refusal and NONE in listed(stocked.json("triage"))


def test_an_export_keeps_decisions_and_never_turns_an_old_verdict_into_one(stocked, feed, kernels, tmp_path, data):
    def open_on(bundle):
        return listed(triage(feed, "--bundle", bundle, "--vex", tmp_path / "a.json"))

    stocked.refit("feed", "add", "cna", feed)
    stocked.refit("cve", "decide", NONE, "--verdict=never-affected", "--reason=it needs another CPU")
    document = json.loads(stocked.refit("triage", "--openvex").stdout)
    jsonschema.validate(document, json.loads(next(data.glob("cve/openvex_json_schema*")).read_text()))
    next(row for row in document["statements"] if row["vulnerability"]["name"] == BRANCH).update(DISMISSED)
    (tmp_path / "a.json").write_text(json.dumps(document))

    assert open_on(kernels.old) == {UPDATE, NEVER} and open_on(kernels.new) == {NEVER, BRANCH}

    feed.add(CLOSED)
    feed.add(NONE, "5.10:7.3-rc1", files=["kernel/fork.c"])
    assert open_on(kernels.old) == {UPDATE, NEVER, CLOSED, NONE}


def test_with_stale_records_a_count_is_a_lower_bound(fleet, feed):
    for path in feed.path.rglob("*"):
        os.utime(path, (0, time.time() - 30 * 86400))
    fleet.add_agent()
    fleet.create("a")
    fleet.refit("feed", "add", "cna", feed)

    summary = fleet.json("latency")["summary"]

    assert (summary["open"], summary["overdue"], summary["open_is_complete"]) == (4, None, False)
    assert "at least 4 open CVEs" in fleet.refit("latency").stdout and b"\nrefit_verdicts_known 1\n" in fleet.get("/metrics")
