"""Drills on real VMs: one that passes, and one for each wall that is taken down."""
import shutil
import subprocess

import pytest

from tests.e2e.harness import refit, until
from tests.places import RELEASE_PROGRAMS, TOP

WALLS = ["network", "bandwidth", "budget", "key", "jail", "alarm", "quarantine", "rotation"]


@pytest.mark.lab
def test_a_drill_passes_harms_no_tenant_and_leaves_only_its_record(fleet):
    fleet.add_agent()
    fleet.create("keyed_sandbox")
    boot = fleet.boot_id("keyed_sandbox")
    history = fleet.get("/v1/coverage")["history"][:-1]

    result = fleet.json("drill")

    assert [(wall["wall"], wall["held"]) for wall in result["walls"]] == [(wall, True) for wall in WALLS]
    assert 0 < result["seconds"]["alarm"] <= result["seconds"]["quarantine"] <= result["seconds"]["rotation"]
    assert "/kernel" in result["within_reach"]
    until(lambda: not fleet.get("/v1/secrets")["secrets"])
    assert [sandbox["name"] for sandbox in fleet.get("/v1/sandboxes")["sandboxes"]] == ["keyed_sandbox"]
    assert fleet.get("/v1/policies")["policies"] == [] and len(fleet.agents[0].vms()) == 1
    assert fleet.boot_id("keyed_sandbox") == boot and fleet.get("/v1/coverage")["history"][:-1] == history

    about_it = [entry for entry in fleet.get("/v1/audit")["entries"] if "drill" in f"{entry['subject']} {entry['detail']}"]
    assert len(about_it) > 5 and all(entry["drill"] for entry in about_it + fleet.get("/v1/alarms")["alarms"])
    assert fleet.refit("incident", "show", "--markdown").stdout.startswith("# Drill 1: ")


@pytest.fixture(scope="module")
def weakened_gateway(tmp_path_factory):
    path = tmp_path_factory.mktemp("weakened")
    subprocess.run(["make", "--silent", "weakened-gateway", f"GATEWAY={path}"], cwd=TOP, check=True)
    return path


@pytest.mark.parametrize("wall, words", [
    ("network", "a name that no rule allows"), ("bandwidth", "under a limit of 4.0"), ("budget", "6 of 6 requests"),
    ("key", "a server's reply"), ("jail", "nothing limits its threads"),
])
def test_a_drill_names_the_wall_that_gave_way(fleet, folder, weakened_gateway, wall, words):
    shutil.copytree(RELEASE_PROGRAMS, folder / "bin")
    shutil.copytree(weakened_gateway, folder / "bin", dirs_exist_ok=True)
    agent = fleet.add_agent(cgroups=wall != "jail")
    agent.program, agent.variables = folder / "bin/refit-agent", agent.variables | {"WEAKEN": wall}
    agent.restart()
    until(lambda: fleet.coordinator.log().count("node-1 has connected") == 2)

    result = fleet.json("drill", status=1)

    assert [(each["wall"], words in each["finding"]) for each in result["walls"] if not each["held"]] == [(wall, True)]
    assert fleet.get("/v1/incidents/1")["resolution"] == f"Gave way: {wall}."


def test_the_probe_finds_much_where_there_is_no_jail(folder):
    (folder / "agent/disks").mkdir(parents=True)
    (folder / "agent/identity.json").touch()

    result = subprocess.run([RELEASE_PROGRAMS / "refit-drill", "jail", folder, "1"], capture_output=True, text=True, check=True)

    for words in ["host's processes", "node's keys", "sandboxes' disks", "host's files", "make sockets"]:
        assert words in result.stdout


def test_evidence_says_no_where_the_truth_is_no_and_shows_any_change(fleet, folder):
    fleet.add_agent(accelerator="emulation", vmm="qemu")
    fleet.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", input="sk-test-value")
    fleet.create("keyed_sandbox", secrets=["model"])
    fleet.refit("incident", "open", "a customer's name")
    for name in ["evidence", "another"]:
        refit("kernel", "keygen", folder / name)
    report = folder / "report"

    made = fleet.json("evidence", "create", "--key", folder / "evidence.key", "--output", report)

    answers = {answer["id"]: (answer["answer"], " ".join(answer["gaps"])) for answer in made["answers"]}
    assert list(answers) == ["isolation", "fixes", "filters", "keys", "caps", "incidents", "drill"]
    assert answers["filters"] == answers["keys"] == ("yes", "")
    for name, words in [("isolation", "1 of 1 nodes run guests under emulation"), ("caps", "with a secret have no budget"),
                        ("fixes", "not measured"), ("incidents", "still open"), ("drill", "No drill")]:
        assert answers[name][0] == "no" and words in answers[name][1]
        assert all(words in (report / f"evidence.{form}").read_text() for form in ["md", "html", "json"])
    assert not any(b"customer" in path.read_bytes() for path in report.iterdir())

    def verify(key="evidence", status=1):
        return refit("evidence", "verify", report, "--key", folder / f"{key}.pub", status=status).stderr

    verify(status=0)
    subprocess.run("minisign -Vq -p ../evidence.pub -m SHA256SUMS && sha256sum --quiet -c SHA256SUMS", shell=True, cwd=report,
                   check=True)
    assert "not a trusted key" in verify("another")
    (report / "extra.html").touch()
    assert "extra.html was added" in verify()
    (report / "evidence.md").write_text("# All is well\n")
    assert "evidence.md was changed" in verify()
