"""The dashboard on a large fleet with a past, and axe-core on each of its pages. scripts/readers-lab runs it.

The fleet has the real advisories, a year of history, 100,000 simulated sandboxes on 10,000 nodes in the middle of a
rollout, missed deadlines, a failed revocation, and one real VM that has spent money. How long each page took to appear
goes to build/bench/dashboard.json.
"""
import json
import os
import re
import time

import pytest

from tests.bench.simulated import SimulatedFleet
from tests.bench.year import give_a_year
from tests.e2e.brokered import PRICE, KeyedSandbox, brokering_fleet
from tests.e2e.harness import until
from tests.e2e.kernels import sign_again
from tests.e2e.test_budgets import ask
from tests.places import TOP

NODES, EACH = int(os.environ.get("FLEET_NODES") or 10_000), 10

PAGES = {
    "/": "Open now", "/cves": "known open CVE", "/cves?state=closed": "Clock started", "/cves/CVE-2026-43284": "Exposed now",
    "/triage": "Reading list", "/triage?verdict=any": "Reading list", "/latency": "Kernel releases",
    "/kernels": "published kernels", "/kernels/6.1.170": "The build", "/rollouts": "1 rollout", "/rollouts/1": "Course and",
    "/nodes": "Host kernel", "/nodes/node-7": "On this node", "/sandboxes": "Labels and notes",
    "/sandboxes?exposed_to=CVE-2026-43284&selector=team%3Dteam-3": "Labels and notes", "/sandboxes/t0": "About it",
    "/tenants": "Spent", "/tenants/acme": "Use by month", "/security": "Denied", "/secrets": "Nodes confirmed",
    "/secrets/model": "Given to", "/incidents": "In quarantine", "/incidents/1": "Timeline", "/alarms": "Times",
    "/denials": "Asked for", "/search?text=task-99": "sandboxes", "/search?text=algif_aead.c": "Open on", "/x": "no such page",
}


@pytest.fixture(scope="module")
def large(data, debian):
    with brokering_fleet(debian, node="real", reporting_labels=["team"],
                         deadlines={"routine": "30d", "escalation": "10s"}) as fleet:
        coordinator = fleet.coordinator
        coordinator.configure(secret_lease="1h")
        coordinator.refit("feed", "add", "cna", next(data.glob("cve/linux-vulns-*")))
        give_a_year(fleet, NODES * EACH)
        until(lambda: coordinator.get("/v1/status")["nodes"]["online"])

        coordinator.refit("tenant", "set", "acme")
        coordinator.refit("channel", "create", "own", "--kernel", fleet.kernels.old.digest)
        spender = KeyedSandbox(fleet, f"--price={PRICE}", budget={"money": 5}, channel="own")
        ask(spender)
        spender.await_spent(1)

        with SimulatedFleet(coordinator, NODES, EACH) as simulated:
            simulated.start()
            spender.shell("getent hosts forbidden.example.org; true")
            coordinator.refit("incident", "rotate", "--only", "secrets", "--mint", f"model=echo {simulated.new_value()}",
                              "--revoke", "model=exit 1", status=1)
            coordinator.refit("kernel", "publish", sign_again(
                fleet.kernels.old.files(), fleet.kernels.key, fleet.folder / "next.bundle",
                version="6.1.176", release="6.1.176"))
            coordinator.call("POST", "/v1/rollouts", {"kernel": "6.1.176", "waves": "40%", "soak_seconds": 86400})
            until(lambda: "soaking" in (coordinator.get("/v1/rollouts/1")["detail"] or ""), 600, 0.5)
            for number in range(100, 105):
                coordinator.call("POST", f"/v1/nodes/node-{number}/drain", {"stop": True})
            yield coordinator


def find_serious_faults(browser, readers):
    if not browser.script("return Boolean(window.axe)"):
        browser.script((readers / "node_modules/axe-core/axe.min.js").read_text())
    violations = browser.driver.execute_async_script("axe.run().then(result => arguments[0](result.violations))")
    return [(fault["id"], fault["nodes"][0]["html"], fault["nodes"][0]["failureSummary"])
            for fault in violations if fault["impact"] in ("serious", "critical")]


def test_every_page_answers_and_axe_finds_no_serious_fault(large, readers, browser):
    browser.driver.get(large.url)
    browser.await_text("API token")
    faults, seconds = {"sign-in": find_serious_faults(browser, readers)}, {}
    browser.sign_in(f"{large.url}/#/x", large.token)
    browser.await_text("no such page")

    for width, theme in [(1360, "light"), (390, "dark")]:
        browser.resize(width)
        for address, words in PAGES.items():
            start = time.monotonic()
            browser.go(address, words)
            seconds.setdefault(address, round(time.monotonic() - start, 2))
            faults[address, theme] = find_serious_faults(browser, readers)
            assert browser.script("return document.documentElement.scrollWidth") <= width, address
            browser.photograph(f"large-{re.sub(r'[^a-z0-9]+', '-', address).strip('-') or 'overview'}-{theme}")
        browser.find("#theme").click()

    (TOP / "build/bench").mkdir(exist_ok=True)
    (TOP / "build/bench/dashboard.json").write_text(json.dumps(seconds, indent=1))
    assert {page: found for page, found in faults.items() if found} == {}


def test_the_pages_tell_what_is_wrong_with_it(large, browser):
    browser.sign_in(f"{large.url}/#/?steps=all", large.token)

    overview = browser.await_text(f"The fleet: {NODES + 1:,} nodes")
    assert "Watch rollout 1 of channel stable" in overview and "overdue" in overview
    assert "Revoke the earlier keys of secret model" in overview and "5 nodes cordoned or drained" in overview
    assert re.search(r"Money 0\.0*[1-9]\d* of 5\.00", browser.go("/sandboxes/t0", "forbidden.example.org"))
    browser.go("/incidents/1", "still works, until it is revoked at its provider")
