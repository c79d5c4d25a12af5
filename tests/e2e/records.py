"""Small CVE records, in the forms in which the kernel CNA and cvelistV5 publish them."""
import hashlib
import json

KERNEL_CNA = "f4215fc3-5b6b-47ff-a258-f7189bd81038"
FULL_CONTROL = "CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"
ONLY_A_CRASH = "CVSS:3.1/AV:L/AC:L/PR:L/UI:N/S:U/C:N/I:N/A:H"


def commit(name):
    return hashlib.sha1(name.encode()).hexdigest()


def is_mainline(version):
    return version.count(".") == (2 if version.startswith("2.") else 1)


def branch(version):
    return version if is_mainline(version) else version.rpartition(".")[0]


def version_lists(cve, pairs):
    """The two lists that the CNA derives from its (introduced, fixed) pairs."""
    def span(status, version, **end):
        return {"status": status, "version": version, "versionType": "semver", **end}

    backports = [{"status": "affected", "version": commit(start), "lessThan": commit(cve + fix), "versionType": "git"}
                 for start, fix in pairs if fix != "0"]
    starts = list(dict.fromkeys(start for start, _ in pairs if start != "0" and is_mainline(start)))
    mainline = [{"status": "affected", "version": start} for start in starts]
    mainline += [span("unaffected", "0", lessThan=start) for start in starts[:1]]

    for start, fix in pairs:
        if start != "0" and not is_mainline(start):
            stem, _, last = branch(start).rpartition(".")
            backports.append(span("affected", start, lessThan=fix if fix != "0" else f"{stem}.{int(last) + 1}"))
        if fix == "0":
            continue
        if not is_mainline(fix):
            mainline.append(span("unaffected", fix, lessThanOrEqual=branch(fix) + ".*"))
        elif (start, fix) == [pair for pair in pairs if pair[1] != "0"][-1]:
            mainline.append(span("unaffected", fix, lessThanOrEqual="*"))
        else:
            mainline.append(span("unaffected", fix, lessThan=starts[-1]))
    return backports, mainline


def record(cve, pairs, files=("kernel/fork.c",), title="a bug", description="", cvss=None, **metadata):
    pairs = [tuple(pair.split(":")) for pair in pairs.split()]
    backports, mainline = version_lists(cve, pairs)
    cna = {
        "descriptions": [{"lang": "en", "value": description}],
        "affected": [{"defaultStatus": "unaffected", "programFiles": list(files), "versions": backports},
                     {"defaultStatus": "affected", "programFiles": list(files), "versions": mainline}],
        "cpeApplicability": [{"nodes": [{"operator": "OR", "cpeMatch": [
            {"vulnerable": True, "versionStartIncluding": "2.6.12", "versionEndExcluding": "9.9"}]}]}],
        "title": title,
    }
    if cvss:
        cna["metrics"] = [{"cvssV3_1": {"vectorString": cvss, "baseScore": 7.8}}]
    return {"containers": {"cna": cna},
            "cveMetadata": {"assignerOrgId": KERNEL_CNA, "cveID": cve, "state": "PUBLISHED", **metadata}}


def kev(*entries):
    """The KEV catalogue, from each entry's id, vendor and product."""
    return json.dumps({"vulnerabilities": [
        {"cveID": cve, "vendorProject": vendor, "product": product, "dateAdded": "2026-05-01"}
        for cve, vendor, product in entries]})


class Repository:
    """A folder laid out as the kernel CNA's."""

    def __init__(self, path, dyads=True):
        self.path, self.dyads = path, dyads

    def __fspath__(self):
        return str(self.path)

    def add(self, cve, pairs="5.15:0", state="published", **details):
        """`pairs` is "INTRODUCED:FIXED ...", with 0 for unknown or unfixed. Returns the JSON file."""
        path = self.path / "cve" / state / cve.split("-")[1] / f"{cve}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record(cve, pairs, **details), indent=3) + "\n")
        if self.dyads:
            lines = [f"{start}:{commit(start)}:{fix}:{commit(cve + fix) if fix != '0' else 0}\n"
                     for start, fix in (pair.split(":") for pair in pairs.split())]
            path.with_suffix(".dyad").write_text("# dyad version: 1.2.0\n" + "".join(lines))
        return path

    def remove(self, cve):
        for path in self.path.glob(f"cve/*/*/{cve}.*"):
            path.unlink()
