"""Who is exposed, and what to do now: the pages, on fleets that have sandboxes. Screenshots go to build/screenshots."""
import re

from selenium.webdriver.common.keys import Keys

from tests.e2e.browser import PAGES
from tests.e2e.harness import until
from tests.e2e.mixed import mixed_fleet

TIME_WITHOUT_ZONE = re.compile(r"\d{4}-\d\d-\d\d(?! UTC| \d\d:\d\d(:\d\d)? UTC)")


def test_the_overview_names_the_next_step_and_its_counts_open_their_lists(mixed, browser):
    browser.sign_in(mixed.url, mixed.token)

    steps = browser.card("What to do now")
    assert steps.startswith("What to do now urgent Roll Linux 6.1.104 out to channel legacy. 6.1.104 is published, and closes "
                            f"5 CVEs. 3 sandboxes lack an update. refit rollout start {mixed.bundles['C'].digest[:12]}")
    assert "An update fixes 5 known CVEs on 3 sandboxes" in browser.text()
    assert "Waits for an upstream fix 1 known CVE on 64 sandboxes" in browser.text()

    assert "CVE-2025-1006" not in browser.follow("5 CVEs", "5 known open CVEs")
    browser.driver.back()
    assert re.findall(r"\S*box-\d", browser.follow("3 sandboxes", "3 sandboxes Sandbox")) == ["acme@box-3", "box-1", "box-2"]


def test_a_cve_names_its_sandboxes_and_they_lead_on_to_all_that_they_concern(mixed, browser):
    browser.sign_in(f"{mixed.url}/#/cves/CVE-2025-1006", mixed.token)
    assert "refit cve contain CVE-2025-1006" in browser.await_text("Exposed All 64 sandboxes")

    text = browser.go("/cves/CVE-2025-1001", "Exposed 3 of 64 sandboxes")
    assert re.search(r"box-1 running 6\.1\.100 node-\d legacy", text) and "Roll Linux 6.1.104 out to channel legacy" in text

    assert "0.00 of 5.00" in browser.follow("box-1", "Spent, against its budget")
    assert "Memory in use Not known" in browser.text()
    browser.follow("model", "Given to: 61 sandboxes")
    browser.go("/sandboxes/acme@box-3", "About it")
    browser.follow("acme", "Sandboxes exposed 1 of 1")
    browser.follow("6.1.100", "On it now: 3 sandboxes")


def test_one_box_finds_every_kind_of_thing(mixed, browser):
    browser.sign_in(f"{mixed.url}/#/tenants", mixed.token)
    browser.await_text("acme")

    for typed, found in [("BOX-3", "1 sandbox Name About acme@box-3"), ("node-2", "1 node"), ("6.1.102", "1 kernel"),
                         ("acm", "1 tenant"), ("leak", "1 secret"), ("incident 1", "1 incident"), ("fork.c", "7 CVEs"),
                         ("1002", "CVE-2025-1002 6.6.30, 6.1.100 "), ("no-such-thing", "Nothing matches.")]:
        browser.find("#search-text").send_keys(Keys.CONTROL, "a", Keys.NULL, typed)
        browser.await_text(found)

    browser.driver.back()
    browser.await_text("1 tenant Tenant")


def test_every_page_fits_a_phone_in_the_dark_names_its_zone_and_asks_nobody_else(mixed, browser):
    browser.sign_in(mixed.url, mixed.token)
    light = browser.find("body").value_of_css_property("background-color")

    for width, theme in [(1360, "light"), (390, "dark")]:
        browser.resize(width, 800)
        for address, words in PAGES.items():
            text = browser.go(address, words)
            assert not TIME_WITHOUT_ZONE.search(text) and not re.search("`|undefined|null|NaN|object Object", text), text
            assert browser.script("return document.documentElement.scrollWidth") <= width, address
            assert browser.script("return [...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)")
            assert browser.script("return document.getElementById('content').offsetTop") < 260, address
            browser.photograph(f"{re.sub(r'[^a-z0-9]+', '-', address).strip('-') or 'overview'}-{theme}")
        assert (browser.find("body").value_of_css_property("background-color") == light) == (theme == "light")
        browser.find("#theme").click()

    requests = browser.script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert requests and all(url.startswith(mixed.url + "/") for url in requests)


def test_a_decision_leaves_one_priority_with_its_reason(own_mixed, browser):
    own_mixed.refit("cve", "decide", "CVE-2025-1002", "--kernel=6.1.100", "--priority=exploited", "--reason=seen in our logs")
    browser.sign_in(f"{own_mixed.url}/#/cves/CVE-2025-1002", own_mixed.token)

    text = browser.await_text("Priority exploited It is known to be used in attacks. Why: a person decided so.")
    assert "seen in our logs" in text and "routine" not in text
    assert own_mixed.get("/v1/cves/CVE-2025-1002")["priority"] == "exploited"


def test_a_rollback_reads_as_one_and_a_quarantine_keeps_what_is_known(own_mixed, browser):
    own_mixed.refit("rollout", "start", "6.1.104", "--channel=legacy", "--soak=0", "--watch")
    browser.sign_in(f"{own_mixed.url}/#/rollouts/1", own_mixed.token)
    browser.await_text("6.1.100 → 6.1.104 done 3 of 3 moved")

    own_mixed.refit("rollout", "rollback")
    assert "→" not in browser.await_text("rolled-back 3 of 3 taken back to 6.1.100, because admin asked for it")
    assert browser.script("return document.querySelector('.bar').classList.contains('warn')")
    browser.go("/sandboxes/box-1", "About it")
    assert re.findall(r"6\.1\.\d+", browser.card("Its kernels over time")) == ["6.1.100", "6.1.104", "6.1.100"]

    own_mixed.call("POST", "/v1/quarantines", {"node": "node-1"})
    assert re.search(r"node-1 \w+ quarantined \w+ \? of \d+ It last said \d+, which is not believed",
                     browser.go("/nodes", "Host kernel"))


def test_a_large_fleet_is_a_picture_that_the_keyboard_can_read(folder, kernels, image, browser):
    with mixed_fleet(folder, kernels, image, nodes=50, each=2) as coordinator:
        browser.sign_in(f"{coordinator.url}/#/nodes", coordinator.token)
        assert "6.1.104: 101 sandboxes 6.1.100: 3 sandboxes" in browser.await_text("The fleet: 50 nodes")

        browser.find("canvas.map").send_keys(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
        browser.await_text("node-2, online, in-service: ")
        browser.press(Keys.ENTER)
        browser.await_text("Node node-2")


def test_real_vms_show_their_use_and_a_held_one_is_seen_waiting(fleet, kernels, browser):
    fleet.add_agent()
    fleet.create("one", disk_mib=64)
    fleet.shell("one", "dd if=/dev/urandom of=/data bs=1M count=20 conv=fsync; (while :; do :; done) >/dev/null 2>&1 &")

    use = until(lambda: (use := fleet.json("sandbox", "show", "one")["use"])["cpus"] > 0.1 and use)
    assert 20 * 2**20 < use["disk_bytes"] < 64 * 2**20 and 20 * 2**20 < use["memory_bytes"] and use["cpu_seconds"] > 0
    browser.sign_in(f"{fleet.coordinator.url}/#/sandboxes/one", fleet.coordinator.token)
    assert re.search(r"Disk in use \d\d(\.\d)? MiB of 64 MiB", browser.await_text("About it"))

    fleet.refit("sandbox", "hold", "one")
    fleet.start_rollout(kernels.new, cold=True)
    browser.go("/rollouts/1", "Its owner holds it until")
    assert "one running waiting" in browser.card("Moving, or waiting to: 1 sandbox")
    assert browser.script("return document.querySelectorAll('a.box.changing').length") == 1

    fleet.refit("incident", "quarantine", "one")
    assert f"one frozen last ran {kernels.old.release}" in browser.go("/sandboxes?state=frozen", "1 sandbox")
    fleet.refit("incident", "release", "one", "--stopped")
    fleet.await_state("one", "stopped")
    assert fleet.get("/v1/sandboxes/one/use")["memory_bytes"] == 0
    assert re.search(f"Last ran +{re.escape(kernels.old.release)}", fleet.refit("sandbox", "show", "one").stdout)
