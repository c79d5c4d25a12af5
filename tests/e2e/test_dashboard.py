"""The dashboard's figures and its frame, in headless Chromium, against a live coordinator."""
import itertools
import signal

from selenium.webdriver.common.keys import Keys

from tests.e2e.harness import until
from tests.e2e.past import HOSTILE, day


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
    assert "team=a 3 4d 0h 5d 0h 5d 0h" in latency and "CVE-2025-1005 routine closed unknown unknown" in latency
    assert "older than the fleet 1 Left out, as undated 1" in latency and "counted apart 1" in latency

    assert "Time to the last sandbox 10d 0h" in browser.go("/cves/CVE-2025-1001", "Timeline")
    assert [share for share, _ in itertools.groupby(chart(browser)[0][1])] == [0, 60, 100, 60, 90, 100]
    funnel = browser.go("/triage", "Reading list")
    assert "Advisories 7 Not withdrawn 7 This version had the bug 7 Not fixed in this build 2" in funnel


def test_a_shared_link_survives_the_sign_in_and_holds_the_filters(past, browser):
    browser.sign_in(f"{past.url}/#/latency?to={day(10)[:10]}", f"  {past.token} ")
    assert "Sandboxes exposed 1 of 10" in browser.await_text("Kernel releases")

    browser.choose("priority", "escalation")
    browser.await_text("Open CVEs 1 ")
    browser.driver.refresh()

    browser.await_text("Open CVEs 1 ")
    assert browser.find("select[name=priority]").get_attribute("value") == "escalation"


def test_each_count_of_the_sample_opens_the_cves_that_it_counts(past, browser):
    browser.sign_in(past.url, past.token)
    browser.await_text("Open now")

    for words, numbers in [("Closed in this period", "12345"), ("Left out, as older", "4"), ("Left out, as undated", "5"),
                           ("Dismissed by people", "7"), ("Still open when", "6")]:
        browser.go("/latency", "Kernel releases")
        browser.script("""[...document.querySelectorAll("dt")].find(dt => dt.textContent.startsWith(arguments[0]))
                              .nextSibling.firstChild.click()""", words)
        text = browser.await_text(f"{len(numbers)} CVE{'s' * (len(numbers) > 1)} CVE Priority")
        assert "".join(number for number in "1234567" if f"CVE-2025-100{number}" in text) == numbers


def test_a_title_stays_text_and_the_search_works_by_keyboard(past, browser):
    browser.sign_in(past.url, past.token)
    browser.await_text("Open now")

    browser.find("body").send_keys("/")
    browser.press("ONERROR", Keys.ENTER)
    assert HOSTILE in browser.await_text("1 CVE Name")
    for _ in range(10):
        if browser.driver.switch_to.active_element.text != "CVE-2025-1006":
            browser.press(Keys.TAB)
    browser.press(Keys.ENTER)

    assert HOSTILE in browser.await_text("Never fixed")
    assert browser.script("return document.querySelectorAll('main img, main script').length") == 0
    assert browser.script("try { document.body.innerHTML = '<b>' } catch (error) { return error.name }") == "TypeError"
    assert "TrustedHTML" in browser.faults()[0]


def test_triage_filters_by_verdict_explains_its_words_and_names_a_step(past, browser):
    browser.sign_in(f"{past.url}/#/triage", past.token)
    text = browser.await_text("Reading list: 1 CVE")
    assert "affected The bug's code is in this kernel." in text and "Leave the code out, contain it, or wait." in text

    browser.choose("verdict", "not-built")
    assert "CVE-2025-1007" in browser.await_text("it needs a modem")
    browser.choose("verdict", "any")
    browser.await_text("Reading list: 7 CVEs")
    browser.find("input[name=search]").send_keys("fork.c fixed")
    browser.await_text("Reading list: 5 CVEs")


def test_the_label_that_the_filter_suggests_works(past, browser):
    browser.sign_in(f"{past.url}/#/latency", past.token)
    browser.await_text("Kernel releases")
    field = browser.find("input[name=selector]")

    field.send_keys(until(lambda: field.get_attribute("placeholder")), Keys.ENTER)

    assert "team=b" not in browser.await_text("all 3 4d 0h 5d 0h")


def test_a_period_includes_its_last_day_and_never_runs_backwards(past, browser):
    browser.sign_in(f"{past.url}/#/latency?to={day(0)[:10]}", past.token)
    assert "Sandboxes exposed 10 of 10" in browser.await_text("Kernel releases")

    assert "Not exposed" not in browser.go(f"/cves/CVE-2025-1001?to={day(-2)[:10]}", "before the fleet's first sandbox")
    browser.go(f"/latency?from={day(9)[:10]}&to={day(5)[:10]}", "must start before it ends")


def test_a_sandbox_that_does_not_exist_has_no_clean_record(past, browser):
    browser.sign_in(f"{past.url}/#/denials?sandbox=box-99", past.token)

    assert "reported" not in browser.await_text("no sandbox box-99")


def test_a_rotation_is_unfinished_while_the_old_key_works(coordinator, browser):
    coordinator.refit("secret", "set", "model", "--env=KEY", "--host=api.example.com", "--key-id=id-1", input="sk-test-one")
    coordinator.refit("incident", "rotate", "--only", "secrets", "--mint", "*=echo sk-test-two", "--revoke", "*=exit 1",
                      status=1)
    browser.sign_in(f"{coordinator.url}/#/incidents/1", coordinator.token)

    assert "1 of 2 old-key-works" in browser.await_text("The old key (id-1) still works")
    assert 'refit_secret_unrevoked_keys{secret="model"} 1' in coordinator.get("/metrics").decode()
    coordinator.refit("secret", "confirm", "model")
    assert "still works" not in browser.await_text("2 of 2 done")


def test_an_empty_or_absent_coordinator_is_explained(coordinator, browser):
    browser.sign_in(coordinator.url, coordinator.token)
    assert "refit feed add" in browser.await_text("No sandbox has run")
    assert "Nothing needs doing" not in browser.text()

    browser.go("/triage", "has no kernel")
    browser.go("/constructor", "no such page")
    browser.go("/rollouts/7", "no rollout yet; see refit rollout start")
    browser.go("/rollouts", "There has been no rollout")

    coordinator.kill()
    assert "There has been no rollout" in browser.await_text("cannot be reached. This is how things stood at")
    coordinator.start()
    until(lambda: "cannot be reached" not in browser.text())


def test_a_coordinator_that_hangs_is_noticed_and_no_old_figure_stands_under_a_new_filter(coordinator, browser):
    browser.sign_in(f"{coordinator.url}/#/rollouts", coordinator.token)
    browser.await_text("There has been no rollout")
    until(lambda: browser.script("return document.querySelector('option[value=stable]')"))

    coordinator.process.send_signal(signal.SIGSTOP)
    assert "There has been no rollout" in browser.await_text("is not answering. This is how things stood at")
    assert browser.find("#trouble").value_of_css_property("position") == "sticky"
    browser.choose("channel", "stable")
    assert "no rollout" not in browser.await_text("Loading")

    coordinator.process.send_signal(signal.SIGCONT)
    assert "not answering" not in browser.await_text("No rollout matches")


def test_a_long_timeline_starts_with_the_newest_and_back_returns_to_the_same_place(coordinator, browser):
    coordinator.refit("incident", "open", "long")
    for number in range(120):
        coordinator.call("POST", "/v1/incidents/1/notes", {"text": f"note-{number}."})
    browser.sign_in(f"{coordinator.url}/#/incidents/1", coordinator.token)
    assert "note-69." not in browser.await_text("note-119.")

    assert "note-70." not in browser.follow("Next page", "note-69.")
    browser.script("scrollTo(0, 1000)")
    browser.follow("Security", "Denied connections", within="nav")
    assert browser.script("return scrollY") == 0
    browser.driver.back()

    browser.await_text("note-69.")
    assert browser.script("return scrollY") == 1000
    browser.follow("Previous page", "note-119.")
