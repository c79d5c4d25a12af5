"""The lists and tables that people write: exploited CVEs, dates of disclosure and dates of releases."""
import json

import pytest

from tests.e2e.harness import refit
from tests.e2e.records import Repository

ONE, TWO = "CVE-2026-1001", "CVE-2026-1002"


@pytest.fixture
def read(tmp_path):
    """Gives the CVEs by id, or the refusal."""
    for cve in [ONE, TWO]:
        Repository(tmp_path / "vulns").add(cve)

    def read(option, text):
        (tmp_path / "table").write_text(text)
        result = refit("triage", "--feed", tmp_path / "vulns", "--version=6.1.1", "--json", option, tmp_path / "table",
                       status=None)
        assert result.returncode in (0, 2)
        return result.stderr if result.returncode else {cve["id"]: cve for cve in json.loads(result.stdout)["cves"]}

    return read


@pytest.mark.parametrize("text, expected", [
    (f"https://nvd.example.com/vuln/detail/{ONE}\n{TWO}\n", [ONE, TWO]),
    (f"https://example.com/CVERecord?id={ONE}#details\n", [ONE]),
    (f"#123,{ONE}\n#124,{TWO}\n", [ONE, TWO]),
    (f"#,cve\nticket # 1,{ONE}\n", [ONE]),
    (f"{ONE} # unlike, {TWO}\n", [ONE]),
    (f"# {TWO} was a false alarm\n#{TWO}\n{ONE}\n", [ONE]),
    (f'cve,note\n{ONE},"seen twice,\nunlike {TWO}"\n', [ONE]),
    (f"| CVE | Seen |\n| --- | --- |\n| [{ONE}](https://example.com) | 05/03/2026 |\n", [ONE]),
    (f'[\n  "{ONE}",\n  "{TWO}"\n]\n', [ONE, TWO]),
])
def test_a_list_of_exploited_cves_is_read(read, text, expected):
    assert sorted(name for name, cve in read("--kev", text).items() if cve["priority"] == "exploited") == expected


@pytest.mark.parametrize("text", [
    *(f"cve,published\n{ONE},{date}\n{TWO},\n" for date in
      ["2026-05-13", "13 May 2026", '"May 13, 2026"', "13-May-2026", "13/05/2026", "5/13/2026", "13.05.2026",
       "2026-05-13 00:00:00"]),
    f"Our CVEs\n\nPublished;CVE\n2026-05-13;{ONE}\n",
    f"cve published\n{ONE} 13 May 2026\n",
    f'cve,note,fixed,published\n{ONE},"one\ntwo",2026-04-01,2026-05-13\n',
])
def test_dates_of_disclosure_are_read_and_make_nothing_exploited(read, text):
    found = {name: (cve["disclosed"], cve["priority"]) for name, cve in read("--feed", text).items()}

    assert found == {ONE: ("2026-05-13T00:00:00Z", "routine"), TWO: (None, "routine")}


@pytest.mark.parametrize("option, text, words", [
    ("--kev", "", "it is empty"),
    ("--kev", "\n \n", "it is empty"),
    ("--kev", "cve,note\n# none yet\n", "it has no rows"),
    ("--kev", f"#INC-7,{ONE}\n{TWO}\n", "line 1: it could be a comment or a row"),
    ("--kev", f"CVE\u20132026\u20131001\n{TWO}\n", "line 1"),
    ("--kev", f"2026-1001\n{TWO}\n", "line 1"),
    ("--kev", f"{TWO}\n{ONE}l\n", "line 2"),
    ("--kev", f'{TWO},a\n{ONE},"b\n', "line 2: a quote is opened and never closed"),
    ("--feed", f"cve,published\n{ONE},05/03/2026\n", 'line 2: in "05/03/2026" the day and the month could be either way round'),
    ("--feed", f"cve,published\n{ONE},2026-05-13\n{TWO},46155\n", 'line 3: "46155" is not a date'),
    ("--feed", f"cve,published\n{ONE},soon\n", "none of its rows has a date"),
    ("--feed", f"cve,exploitable\n{ONE},no\n", "--kind"),
    ("--feed", f"{ONE}\n{TWO},3 May 2026\n", "--kind"),
    ("--feed", "6.1,2022-12-11\n6.1,2024-07-14\n", "line 2: 6.1 has another date"),
    ("--feed", "version,date\n6.1.x,2026-05-13\n", 'line 2: "6.1.x" is not a kernel version'),
])
def test_what_cannot_be_read_is_refused_with_its_cause(read, option, text, words):
    assert words in read(option, text)


@pytest.mark.parametrize("text", [
    "date,version\n2026-05-13,6.1.171\n",
    "Linux 6.1 releases\ndate;version\n13.05.2026;v6.1.171\n",
    'version,note,end of life,released\n6.1.171,"one\ntwo",2027-12-31,13 May 2026\n',
    "6.1.171 2026-05-13 # by mail\n",
])
def test_dates_of_releases_are_read_in_any_order(coordinator, kernels, folder, text):
    coordinator.refit("kernel", "publish", kernels.old)
    Repository(folder / "vulns").add(ONE, "5.0:6.1.171")
    coordinator.refit("feed", "add", "cna", folder / "vulns")

    coordinator.call("PUT", "/v1/feeds/releases", text.encode())

    assert coordinator.get(f"/v1/coverage/{ONE}")["branch"]["time"] == "2026-05-13T00:00:00Z"
