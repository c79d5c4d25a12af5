"""Triage of the kernel CNA's real records, against answers that were worked out elsewhere."""
import csv
import json
import shutil
import subprocess

import pytest

from tests.e2e.harness import refit

CONTRADICTS_ITSELF = {"CVE-2021-47645"}
OPEN = {"affected", "review"}


@pytest.fixture(scope="module")
def snapshot(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshot")
    subprocess.run(["tar", "-xf", next(data.glob("cve/linux-vulns-*.tar.xz")), "-C", folder], check=True)
    yield folder
    shutil.rmtree(folder)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def triage(feed, *options):
    report = json.loads(refit("triage", "--feed", feed, "--json", *options).stdout)
    return {cve["id"]: cve for cve in report["cves"]}


@pytest.mark.parametrize("version", ["6.1.170", "6.1.176"])
def test_version_verdicts_equal_the_reference(data, snapshot, version):
    expected = {row["cve"]: row[version] for row in table(data / "cve/version-verdicts.tsv")}

    found = triage(snapshot, "--version", version, "--all")

    assert {name: cve["verdict"] for name, cve in found.items()} == expected | dict.fromkeys(CONTRADICTS_ITSELF, "review")


def test_a_release_candidate_has_all_that_came_in_during_its_cycle(snapshot, tmp_path):
    came_in = {dyad.stem for dyad in snapshot.glob("cve/published/*/*.dyad")
               if any(line.startswith("7.0:") for line in dyad.read_text().splitlines())}
    subprocess.run(["cp", "--recursive", "--link", snapshot / "cve", tmp_path], check=True)
    for dyad in list(tmp_path.rglob("*.dyad")):
        dyad.unlink()

    assert len(came_in) > 100
    assert came_in - set(triage(snapshot, "--version=7.0-rc7")) == set()
    assert came_in - set(triage(tmp_path, "--version=7.0-rc7")) == set()


def test_every_kernel_cve_in_kev_has_a_verdict(data, snapshot):
    catalogue = next(data.glob("cve/kev-*.json"))
    listed = {entry["cveID"] for entry in json.loads(catalogue.read_text())["vulnerabilities"]
              if entry["vendorProject"] == "Linux"}

    found = triage(snapshot, "--version=6.1.170", "--all", "--kev", catalogue)

    assert {name: found.get(name, {}).get("verdict") for name in listed} == dict.fromkeys(listed, "fixed")
    assert not [name for name, cve in found.items() if cve["priority"] == "exploited" and cve["verdict"] in OPEN]


def test_the_reference_list_is_refused_wherever_it_is_cut_short(data, snapshot, tmp_path):
    lists = data / "cve/reference-6.1.170"
    lines = (lists / "compiled.txt").read_text().splitlines(keepends=True)

    for length in [*range(2000, len(lines), 100), len(lines) - 1]:
        (tmp_path / "cut.txt").write_text("".join(lines[:length]))
        refusal = refit("triage", "--feed", snapshot, "--version=6.1.170", "--compiled", tmp_path / "cut.txt",
                        "--tree", lists / "tree.txt", status=2).stderr
        assert "lacks" in refusal


def test_json_alone_leaves_the_same_cves_open(data, snapshot, tmp_path):
    subprocess.run(["cp", "--recursive", "--link", snapshot / "cve", tmp_path], check=True)
    for dyad in list(tmp_path.rglob("*.dyad")):
        dyad.unlink()

    assert set(triage(tmp_path, "--version=6.1.170")) == {
        row["cve"] for row in table(data / "cve/version-verdicts.tsv") if row["6.1.170"] in OPEN}


def test_few_stay_open_on_the_reference_build_and_none_is_dismissed_wrongly(data, snapshot):
    lists = data / "cve/reference-6.1.170"
    compiled, tree = (set((lists / name).read_text().split()) for name in ["compiled.txt", "tree.txt"])
    compiled_folders = {path.rpartition("/")[0] for path in compiled}
    options = ["--version=6.1.170", "--compiled", lists / "compiled.txt", "--tree", lists / "tree.txt"]
    labels = dict(line.split("\t")[:2] for line in (data / "cve/build-labels.tsv").read_text().splitlines())

    found = triage(snapshot, *options, "--all")

    still_open = {name: cve for name, cve in found.items() if cve["verdict"] in OPEN}
    assert 184 <= len(still_open) <= 240 and triage(snapshot, *options) == still_open
    for name in (name for name, cve in found.items() if cve["verdict"] == "not-built"):
        cna = json.loads((snapshot / f"cve/published/{name.split('-')[1]}/{name}.json").read_text())["containers"]["cna"]
        files = {path for product in cna["affected"] for path in product["programFiles"]}
        missing_code = {path for path in files - tree if path.endswith((".c", ".h", ".S"))}
        if found[name]["reason"].startswith("two signs agree"):
            assert labels.get(name) not in ("reachable", "unsure"), name
            continue
        assert not files & compiled, name
        assert not {path.rpartition("/")[0] for path in missing_code} & compiled_folders, name


def test_escalation_catches_most_of_what_an_assessor_would(data):
    found = triage(next(data.glob("cve/linux-vulns-*.tar.xz")), "--version=6.1.170", "--all")

    def share(label):
        names = [row["cve"] for row in table(data / "cve/escalation-labels.tsv") if row["escalation"] == label]
        return sum(found[name]["priority"] == "escalation" for name in names) / len(names)

    assert share("yes") >= 0.9 and share("no") <= 0.35


def test_no_bug_that_is_labelled_reachable_is_closed_and_half_of_the_absent_are(data, snapshot, kernels):
    if kernels.old.version != "6.1.170":
        pytest.skip("the labels are for 6.1.170")
    found, labels = triage(snapshot, "--bundle", kernels.old), table(data / "cve/build-labels.tsv")

    absent = [row["id"] for row in labels if row["label"] == "absent"]

    assert [row["id"] for row in labels if row["label"] in ("reachable", "unsure") and row["id"] not in found] == []
    assert sum(name not in found for name in absent) >= len(absent) / 2
