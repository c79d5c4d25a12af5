"""What the API and the command line say of who is exposed, and of what to do about it."""
import shlex

import pytest

from tests.e2e.harness import until
from tests.e2e.kernels import sign_again
from tests.e2e.mixed import await_states
from tests.e2e.records import Repository


def steps(coordinator, query=""):
    return {step["kind"]: step for step in coordinator.get(f"/v1/next-steps{query}")["steps"]}


def names(coordinator, query, **options):
    return [sandbox["name"] for sandbox in coordinator.get(f"/v1/sandboxes?{query}", **options)["sandboxes"]]


def test_an_empty_fleet_is_told_where_to_begin(coordinator):
    assert list(steps(coordinator)) == ["feed", "first-kernel"]
    assert coordinator.request("GET", "/v1/sandboxes?exposed_to=any")[0] >= 400
    assert coordinator.get("/v1/search?text=x")["groups"][-1] == {"kind": "cves", "total": None, "matches": []}


def test_the_urgent_steps_come_first_and_status_prints_them(mixed):
    found = steps(mixed)

    assert list(found)[:3] == ["roll-out", "incident", "contain"] and {"revoke-key", "wait"} < set(found)
    assert (found["roll-out"]["cves"], found["roll-out"]["sandboxes"]) == (5, 3)
    assert "roll-out" not in steps(mixed, "?channel=stable") and steps(mixed, "?tenant=acme")["roll-out"]["sandboxes"] == 1
    assert "Next: Urgent. Roll Linux 6.1.104 out to channel legacy." in mixed.refit("status").stdout


def test_each_command_that_only_reads_works_as_it_is_given(mixed):
    for kind in ["incident", "wait"]:
        mixed.refit(*shlex.split(steps(mixed)[kind]["command"])[1:])


def test_a_step_never_offers_another_profile_or_a_kernel_that_failed(own_mixed, kernels, folder):
    coordinator = own_mixed
    coordinator.refit("kernel", "publish", sign_again(kernels.old.files(), kernels.key, folder / "other.bundle",
                                                      version="6.1.106", release="6.1.106", profile="containers"))
    coordinator.refit(*shlex.split(steps(coordinator)["roll-out"]["command"])[1:], "--soak=0", "--watch")
    assert coordinator.get("/v1/sandboxes/box-1")["kernel"]["release"] == "6.1.104" and "roll-out" not in steps(coordinator)

    coordinator.refit("rollout", "rollback")
    until(lambda: coordinator.get("/v1/rollouts/1")["state"] == "rolled-back")
    found = steps(coordinator, "?channel=legacy")
    assert (found["roll-out"]["kernel"]["release"], found["roll-out"]["cves"], found["build"]["cves"]) == ("6.1.102", 4, 1)
    assert found["build"]["command"].startswith("refit kernel build --version 6.1.104 --key")


def test_the_list_of_the_exposed_holds_what_the_figures_count(mixed):
    summary = mixed.get("/v1/latency")["summary"]

    for subject, count in [("any", summary["exposure"]["sandboxes"]), ("update", summary["by_remedy"]["update"]["sandboxes"]),
                           ("branch", 0), ("cve-2025-1003", 3), ("CVE-2025-1007", 0)]:
        assert mixed.get(f"/v1/sandboxes?exposed_to={subject}&count=true&limit=1")["total"] == count
    assert mixed.request("GET", "/v1/sandboxes?exposed_to=CVE-2025-9999")[0] == 404
    assert "box-1" in mixed.refit("sandbox", "list", "--exposed-to=CVE-2025-1001").stdout


def test_a_runner_learns_only_of_its_own(own_mixed):
    token = own_mixed.call("POST", "/v1/tokens", {"name": "ci", "role": "runner", "tenant": "acme"})["token"]

    assert names(own_mixed, "exposed_to=any&search=box", token=token) == ["box-3"]
    assert own_mixed.get("/v1/reporting-labels", token=token)["labels"] == ["team=a"]
    for path in ["sandboxes/box-1/kernels", "sandboxes/box-1/use", "events?sandbox=box-1", "sandboxes?secret=model"]:
        assert own_mixed.request("GET", f"/v1/{path}", token=token)[0] == 404


def test_a_sandbox_has_its_own_events_and_a_list_can_ask_for_each_state(own_mixed):
    for name in ["box-1", "box-2"]:
        own_mixed.refit("sandbox", "reboot", name)
    own_mixed.refit("sandbox", "pause", "box-2")
    await_states(own_mixed, ["box-2"], "paused")

    assert {event["subject"] for event in own_mixed.json("events", "--sandbox=box-1")["events"]} == {"box-1"}
    assert names(own_mixed, "state=paused") == ["box-2"] and names(own_mixed, "state=pausing") == []
    assert len(own_mixed.get("/v1/sandboxes/box-1/kernels")["kernels"]) == 1


def test_a_search_counts_all_and_pages_in_order(mixed):
    def page(offset):
        [group] = mixed.get(f"/v1/search?text=agent-task&kind=sandboxes&limit=7&offset={offset}")["groups"]
        assert group["total"] == 60
        return [match["name"] for match in group["matches"]]

    assert [name for offset in range(0, 63, 7) for name in page(offset)] == [f"agent-task-{number}" for number in range(60)]
    assert "box-1" in mixed.refit("search", mixed.get("/v1/sandboxes/box-1")["id"][:8]).stdout


@pytest.mark.parametrize("query", ["text=", "text=%20", f"text={'x' * 201}", "text=a&kind=cows", "text=a&limit=101"])
def test_a_search_for_nothing_is_refused(mixed, query):
    assert mixed.request("GET", f"/v1/search?{query}")[0] == 400


def test_every_file_of_a_cve_is_searched(stocked, folder):
    records = Repository(folder / "records")
    records.add("CVE-2026-1000", files=["kernel/fork.c", "mm/mmap.c", "block/blk-wbt.c"])
    records.add("CVE-2026-1001")
    stocked.refit("feed", "add", "cna", records)

    assert [match["id"] for match in stocked.get("/v1/search?text=blk-wbt.c")["groups"][-1]["matches"]] == ["CVE-2026-1000"]
    digest = stocked.get("/v1/kernels")["kernels"][0]["digest"]
    found = stocked.get(f"/v1/kernels/{digest}/triage?all=true&search=blk-wbt")["cves"]
    assert [cve["id"] for cve in found] == ["CVE-2026-1000"]
