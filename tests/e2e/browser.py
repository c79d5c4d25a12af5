"""Headless Chromium, on a coordinator's dashboard."""
import contextlib
import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from tests.e2e.harness import until
from tests.places import TOP

SCREENSHOTS = TOP / "build/screenshots"
FLAGS = ["--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
if os.geteuid() == 0:
    FLAGS.append("--no-sandbox")  # Chromium does not start as root without it


# Every page of the fleet in mixed.py, with words that show that it has loaded.
PAGES = {
    "/": "Open now", "/cves": "known open CVE", "/cves?state=any": "Clock started", "/cves/CVE-2025-1001": "Exposed now",
    "/triage": "Reading list", "/latency": "Kernel releases", "/kernels": "published kernels", "/kernels/6.1.100": "The build",
    "/rollouts": " rollout", "/nodes": "Host kernel", "/nodes/node-0": "On this node", "/sandboxes": "Labels and notes",
    "/sandboxes/box-1": "kernels over time", "/tenants": "Spent", "/tenants/acme": "Use by month", "/security": "Denied",
    "/secrets": "Nodes confirmed", "/secrets/leaked": "Given to", "/incidents": "In quarantine", "/incidents/1": "Timeline",
    "/alarms": "Times", "/denials": "denial", "/search?text=1": "CVEs",
}


class Browser:
    def __init__(self, driver):
        self.driver, self.script = driver, driver.execute_script

    def resize(self, width, height=900):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self):
        return " ".join(self.script("return document.body ? document.body.innerText : ''").split())

    def await_text(self, words):
        try:
            return until(lambda: words in (text := self.text()) and text, 60)
        except AssertionError:
            raise AssertionError(f"{words!r} is not in: {self.text()} {self.faults()}") from None

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def sign_in(self, url, token):
        self.driver.get(url)
        self.await_text("API token")
        self.press(token, Keys.ENTER)

    def go(self, address, words):
        self.driver.execute_async_script("""
            const [address, done] = arguments;
            if (location.hash === `#${address}`) return done();
            addEventListener("hashchange", () => setTimeout(done), {once: true});
            location.hash = address;""", address)
        return self.await_text(words)

    def follow(self, link, words, within="main"):
        """Clicks the first link with that text."""
        until(lambda: self.script("""
            const found = [...document.querySelectorAll(`${arguments[1]} a`)].find(a => a.textContent === arguments[0]);
            if (found) found.click();
            return Boolean(found);""", link, within), 60)
        return self.await_text(words)

    def card(self, title):
        """The text of the card whose title starts so."""
        return " ".join(until(lambda: self.script("""
            const card = [...document.querySelectorAll(".card")].find(c => c.firstChild.textContent.startsWith(arguments[0]));
            return card && card.innerText;""", title), 60).split())

    def choose(self, name, value):
        Select(self.find(f"select[name={name}]")).select_by_value(value)

    def faults(self):
        """Script errors and breaches of the content policy, since this was last asked."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]

    def photograph(self, name):
        width = self.script("return innerWidth")
        self.resize(width, self.script("return document.documentElement.scrollHeight"))
        SCREENSHOTS.mkdir(exist_ok=True)
        self.driver.save_screenshot(os.fspath(SCREENSHOTS / f"{name}.png"))
        self.resize(width)


@contextlib.contextmanager
def open_browser():
    options = webdriver.ChromeOptions()
    options.accept_insecure_certs = True
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in FLAGS:
        options.add_argument(flag)

    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        browser = Browser(driver)
        browser.resize(1360)
        yield browser
