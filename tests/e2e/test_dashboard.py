"""The dashboard in headless Chromium, against a live coordinator. Screenshots go to build/screenshots."""
import itertools
import re

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from tests.e2e.browser import open_browser
from tests.e2e.harness import until
from tests.e2e.past import HOSTILE, day

PAGES = {"/": "Open now", "/latency": "Kernel releases", "/triage": "Reading list", "/cves/CVE-2025-1001": "Timeline",
         "/rollouts": "All rollouts", "/nodes": "No node has joined", "/sandboxes": "There is no sandbox",
         "/security": "No denial has been reported"}


@pytest.fixture
def browser():
    with open_browser() as browser:
        yield browser
        assert browser.faults() == []


def chart(browser):
    return browser.script("return Object.values(Chart.instances)[0].data.datasets.map(s => [s.label, s.data.map(p => p.y)])")


def test_the_page_gives_the_figures_that_were_worked_out(past, browser):
    browser.sign_in(past.url, past.token)

    overview = browser.await_text("Open now")
    assert "8d 0h 95th percentile 10d 0h · worst 10d 0h · 3 fixes" in overview
    assert "5,376 sandbox-hours" in overview and "50% 3 of 6 · 25% fixed before disclosure" in overview
    assert "Waiting for a backport 1d 8h Building 1d 20h Waiting to start 20h 00m Rolling 3d 16h" in overview
    assert [(label, max(values)) for label, values in chart(browser)] == [("6.1.100", 10), ("6.1.102", 10), ("6.1.104", 10)]

    latency = browser.go("/latency", "Kernel releases")
    assert "team=a 3 4d 0h 5d 0h 5d 0h" in latency and "CVE-2025-1005 routine unknown unknown" in latency
    assert "older than the fleet 1 Left out, as undated 1" in latency and "counted apart 1" in latency

    assert "Time to the last sandbox 10d 0h" in browser.go("/cves/CVE-2025-1001", "Timeline")
    assert [share for share, _ in itertools.groupby(chart(browser)[0][1])] == [0, 60, 100, 60, 90, 100]
    funnel = browser.go("/triage", "Reading list")
    assert "Advisories 7 Not withdrawn 7 This version had the bug 7 Not fixed in this build 2" in funnel


def test_a_shared_link_survives_the_sign_in_and_holds_the_filters(past, browser):
    browser.sign_in(f"{past.url}/#/latency?to={day(10)[:10]}", f"  {past.token} ")
    assert "Sandboxes exposed 1 of 10" in browser.await_text("Kernel releases")

    Select(browser.find("select[name=priority]")).select_by_value("escalation")
    browser.await_text("Open CVEs 1 ")
    browser.driver.refresh()

    browser.await_text("Open CVEs 1 ")
    assert browser.find("select[name=priority]").get_attribute("value") == "escalation"


def test_a_title_stays_text_and_the_reading_list_is_searched_by_keyboard(past, browser):
    browser.sign_in(f"{past.url}/#/triage?all=true", past.token)
    browser.await_text("Reading list: 7 CVEs")

    browser.find("input[name=search]").send_keys("ONERROR")
    assert HOSTILE in browser.await_text("Reading list: 1 CVE ")
    for _ in range(10):
        if browser.driver.switch_to.active_element.text != "CVE-2025-1006":
            browser.press(Keys.TAB)
    browser.press(Keys.ENTER)

    assert HOSTILE in browser.await_text("Never fixed")
    assert browser.script("return document.querySelectorAll('main img, main script').length") == 0
    assert browser.script("try { document.body.innerHTML = '<b>' } catch (error) { return error.name }") == "TypeError"
    assert "TrustedHTML" in browser.faults()[0]


def test_a_search_finds_a_cve_that_only_another_kernel_has(past, browser):
    browser.sign_in(f"{past.url}/#/triage", past.token)
    browser.await_text("Reading list")

    browser.find("input[name=search]").send_keys("CVE-2025-1002")

    text = browser.await_text("CVE-2025-1002 on every kernel")
    assert re.search(r"6\.1\.100 \(\w+\) affected", text) and re.search(r"6\.1\.104 \(\w+\) fixed stable", text)
    assert "on every kernel" not in browser.go("/triage?search=CVE-2025-9999", "CVE-2025-9999 ").split("What applies")[0]


def test_a_period_includes_its_last_day_and_never_runs_backwards(past, browser):
    browser.sign_in(f"{past.url}/#/latency?to={day(0)[:10]}", past.token)
    assert "Sandboxes exposed 10 of 10" in browser.await_text("Kernel releases")

    assert "Not exposed" not in browser.go(f"/cves/CVE-2025-1001?to={day(-2)[:10]}", "before the fleet's first sandbox")
    browser.go(f"/latency?from={day(9)[:10]}&to={day(5)[:10]}", "must start before it ends")


def test_a_sandbox_that_does_not_exist_has_no_clean_record(past, browser):
    browser.sign_in(f"{past.url}/#/security?sandbox=box-99", past.token)

    assert "denial" not in browser.await_text("no sandbox box-99")


def test_a_rotation_is_unfinished_while_the_old_key_works(coordinator, browser):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", "--key-id=id-1", input="sk-test-one")
    coordinator.refit("incident", "rotate", "--only", "secrets", "--mint", "*=echo sk-test-two", "--revoke", "*=exit 1",
                      status=1)
    browser.sign_in(f"{coordinator.url}/#/incidents/1", coordinator.token)

    assert "1 of 2 old-key-works" in browser.await_text("The old key (id-1) still works")
    assert 'refit_secret_unrevoked_keys{secret="model"} 1' in coordinator.get("/metrics").decode()
    coordinator.refit("secret", "confirm", "model")
    assert "still works" not in browser.await_text("2 of 2 done")


def test_every_page_fits_a_phone_in_the_dark_and_asks_nobody_else(past, browser):
    browser.sign_in(past.url, past.token)
    light = browser.find("body").value_of_css_property("background-color")

    for width, theme in [(1360, "light"), (375, "dark")]:
        browser.resize(width)
        for address, words in PAGES.items():
            browser.go(address, words)
            browser.photograph(f"{address.split('/')[1] or 'overview'}-{theme}")
            assert browser.script("return document.documentElement.scrollWidth") <= width, address
        assert (browser.find("body").value_of_css_property("background-color") == light) == (theme == "light")
        browser.find("#theme").click()

    requests = browser.script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert requests and all(url.startswith(past.url + "/") for url in requests)


def test_an_empty_or_absent_coordinator_is_explained(coordinator, browser):
    browser.sign_in(coordinator.url, coordinator.token)
    assert "refit feed add" in browser.await_text("No sandbox has run")
    browser.photograph("empty")
    browser.go("/triage", "has no kernel")
    browser.go("/constructor", "no such page")
    browser.go("/rollouts/7", "no rollout yet")
    browser.go("/rollouts", "There has been no rollout")

    coordinator.kill()
    assert "There has been no rollout" in browser.await_text("cannot be reached. This is how things stood at")
    coordinator.start()
    until(lambda: "cannot be reached" not in browser.text())


def test_a_session_only_reads_and_ends_with_its_token(coordinator, browser):
    token = coordinator.call("POST", "/v1/tokens", {"name": "wall", "role": "operator"})["token"]
    browser.sign_in(coordinator.url, "nonsense")
    until(lambda: browser.find("#refusal").text)
    browser.sign_in(coordinator.url, token)
    browser.await_text("No sandbox has run")

    assert browser.script("return document.cookie + JSON.stringify([localStorage, sessionStorage])") == "[{},{}]"
    assert browser.script("return fetch('/v1/channels', {method: 'POST', body: '{}'}).then(r => r.status)") in (401, 403)
    browser.find("#sign-out").click()
    browser.await_text("API token")

    browser.sign_in(coordinator.url, token)
    browser.go("/rollouts", "There has been no rollout")
    coordinator.refit("token", "revoke", "wall")
    assert "rollout" not in browser.await_text("API token")


def test_a_rollout_and_an_incident_are_seen_live(fleet, kernels, browser):
    fleet.add_agent()
    fleet.create("one", "two", labels={"note": "b"})
    fleet.start_rollout(kernels.new, waves="1,100%", soak_seconds=3600)
    browser.sign_in(f"{fleet.coordinator.url}/#/rollouts/1", fleet.coordinator.token)
    browser.await_text("Moved 1 of 2")
    browser.script("document.querySelector('main a').focus()")
    browser.photograph("rollout")

    fleet.refit("rollout", "rollback")

    browser.await_text("rolled-back")
    assert browser.driver.switch_to.active_element.text == "Rollout 1"
    assert f"one running node-1 stable {kernels.old.release}" in browser.go("/sandboxes", "2 sandboxes")
    browser.photograph("sandboxes")
    assert "node-1 online" in browser.go("/nodes", "1 node")
    browser.photograph("nodes")

    fleet.refit("incident", "quarantine", "one", "--reason", HOSTILE)
    fleet.refit("incident", "rotate", "--only", "task-tokens")
    browser.go("/security", "Incident 1")
    assert HOSTILE in browser.go("/incidents/1", "one frozen") and "task-tokens 1 of 1" in browser.text()
    browser.photograph("incident")
