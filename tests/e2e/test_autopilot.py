"""`refit autopilot`, against mirrors that the tests serve."""
import functools
import hashlib
import http.server
import json
import os
import pathlib
import subprocess
import threading

import pytest

from tests.e2e.harness import until
from tests.e2e.kernels import Bundle, next_version_patch, sign_again
from tests.e2e.records import Repository
from tests.e2e.test_builder import BUILD_SECONDS, make_signer
from tests.places import CACHE

MERGED = "--- a/Makefile\n+++ b/Makefile\n@@ -2,3 +2,3 @@\n VERSION = 6\n-PATCHLEVEL = 0\n+PATCHLEVEL = 1\n SUBLEVEL = {}\n"


class Mirror:
    def __init__(self, folder, url, coordinator, kernels):
        self.folder, self.url, self.coordinator = folder, url, coordinator
        self.settings = {"branch": "6.1", "key": str(kernels.key), "state": "state", "cache": str(CACHE),
                         "releases_url": f"{url}/releases.json", "series": "series", "rollout": {"soak": "0s"},
                         "keep_tree": True}
        self.list_release("6.1.1")
        self.carry()

    def list_release(self, version, **keys):
        releases = [{"version": "next-20261224"}, {"version": "6.12.99"}, {"version": version, **keys}]
        (self.folder / "releases.json").write_text(json.dumps({"releases": releases}))

    def offer_package(self):
        package = pathlib.Path(os.environ["REFIT_TEST_SOURCE"].removeprefix("--source="))
        if package.suffix != ".deb":
            pytest.skip("needs Debian's kernel source")
        (self.folder / "source.deb").symlink_to(package)
        version = subprocess.run(["dpkg-deb", "-f", package, "Version"], capture_output=True, text=True).stdout.strip()
        (self.folder / "Packages").write_text(
            f"Package: linux-source-6.1\nVersion: {version}\nArchitecture: all\nFilename: ./source.deb\n"
            f"Size: {package.stat().st_size}\nSHA256: {hashlib.sha256(package.read_bytes()).hexdigest()}\n")
        (self.folder / "sources.list").write_text(f"deb [trusted=yes] file:{self.folder} ./\n")
        self.settings |= {"source": "apt", "apt_sources": "sources.list"}

    def carry(self, **patches):
        for name, text in patches.items():
            (self.folder / name).write_text(text)
        (self.folder / "series").write_text("".join(f"{name}\n" for name in patches))

    def write_config(self):
        (self.folder / "autopilot.yaml").write_text(json.dumps(self.settings))
        return self.folder / "autopilot.yaml"

    def fly(self, *options, **keywords):
        return self.coordinator.refit("autopilot", "--once", "--config", self.write_config(), *options, timeout=BUILD_SECONDS,
                                      **keywords)

    def alarms(self):
        return {alarm["kind"]: alarm for alarm in self.coordinator.get("/v1/alarms")["alarms"]}


@pytest.fixture
def mirror(folder, coordinator, kernels, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield Mirror(folder, f"http://127.0.0.1:{server.server_port}", coordinator, kernels)
        server.shutdown()


def fall_behind(coordinator, kernels, folder):
    """The channel gets the old kernel, under a manifest that calls it the release before."""
    earlier = "6.1.{}".format(int(kernels.old.version.split(".")[2]) - 1)
    bundle = sign_again(kernels.old.files(), kernels.key, folder / "earlier.bundle", version=earlier,
                        source=kernels.old.manifest["source"] | {"version": earlier})
    coordinator.refit("kernel", "publish", bundle)
    coordinator.refit("rollout", "start", bundle.digest, "--allow-reopen", "--watch")


def test_a_release_reaches_every_sandbox_untouched_and_only_once(fleet, mirror, kernels, folder):
    fall_behind(fleet.coordinator, kernels, folder)
    fleet.add_agent()
    fleet.create("a", "b")
    Repository(folder / "feed").add("CVE-2026-1000", f"5.10:{kernels.old.version}")
    fleet.refit("feed", "add", "cna", folder / "feed")
    fleet.refit("cve", "add", "CVE-2026-1001", "--fixed", kernels.old.version, "--priority=exploited")
    mirror.offer_package()
    mirror.carry(local=next_version_patch(kernels.old.version))
    mirror.settings["interval"] = "1s"

    daemon = fleet.coordinator.start_refit("autopilot", "--config", mirror.write_config())
    try:
        until(lambda: fleet.get("/v1/coverage/CVE-2026-1000")["percent"] == 100 or daemon.poll(), 600)
    finally:
        daemon.kill()
        daemon.wait()

    rollout = fleet.await_rollout()
    assert (rollout["id"], rollout["state"], rollout["emergency"]) == (2, "done", True)
    assert fleet.shell("a", "uname -r") == kernels.new.release + "\n"

    fleet.refit("rollout", "rollback", "--watch")
    assert "nothing new" in mirror.fly().stdout
    (folder / "state/logbook.json").unlink()
    assert "nothing new" in mirror.fly().stdout
    assert len(fleet.get("/v1/rollouts")["rollouts"]) == 2


def test_a_patch_is_dropped_once_upstream_has_it_and_a_conflict_halts(mirror, coordinator, kernels, folder):
    fall_behind(coordinator, kernels, folder)
    mirror.offer_package()
    Repository(folder / "feed").add("CVE-2026-1000", "5.10:6.1.1")
    coordinator.refit("feed", "add", "cna", folder / "feed")
    mirror.settings["rules"] = {"none": "publish"}
    mirror.carry(clashing=next_version_patch("6.1.3"))

    assert "clashing does not apply" in mirror.fly(status=1).stderr
    again = mirror.fly(status=1).stderr
    assert "clashing does not apply" in again and "is new" not in again
    assert mirror.alarms()["autopilot-failed"]["count"] == 1

    mirror.carry(merged=MERGED.format(kernels.old.version.split(".")[2]), local=next_version_patch(kernels.old.version))
    result = mirror.fly()

    assert "has merged already" in result.stderr and "the rules call for no rollout" in result.stdout
    manifest = Bundle(folder / "state/latest.bundle").manifest
    assert ([patch["name"] for patch in manifest["patches"]], manifest["merged_patches"]) == (["local"], ["merged"])
    assert len(coordinator.get("/v1/rollouts")["rollouts"]) == 1


def test_stale_records_keep_no_release_back(mirror, coordinator, kernels, folder):
    fall_behind(coordinator, kernels, folder)
    mirror.offer_package()
    mirror.carry(local=next_version_patch(kernels.old.version))
    Repository(folder / "feed").add("CVE-2026-1000", "5.10:6.1.1")
    for path in (folder / "feed").rglob("CVE-*"):
        os.utime(path, (1e9, 1e9))
    coordinator.refit("feed", "add", "cna", folder / "feed")
    mirror.settings["rules"] = {"none": "publish"}

    assert json.loads(mirror.fly("--json").stdout)["outcome"] == "rollout"


def test_the_end_of_a_branch_and_a_failed_download_each_raise_one_alarm(mirror, stocked, kernels):
    mirror.list_release(kernels.old.version, iseol=True)
    for _ in range(2):
        assert "end of life" in mirror.fly().stderr

    mirror.list_release("6.1.9999")
    mirror.settings |= {"mirror": mirror.url, "cache": "cache"}
    for _ in range(2):
        assert "linux-6.1.9999.tar.sign" in mirror.fly(status=1).stderr

    assert {kind: alarm["count"] for kind, alarm in mirror.alarms().items()} == {"end-of-life": 1, "autopilot-failed": 1}


@pytest.mark.parametrize("channel", ["beta", "stable"])
def test_a_release_that_failed_is_skipped_only_on_that_channel_and_with_an_alarm(mirror, stocked, kernels, folder, channel):
    bad = sign_again(kernels.old.files(), kernels.key, folder / "bad.bundle", version="6.1.9999",
                     source=kernels.old.manifest["source"] | {"version": "6.1.9999"})
    stocked.refit("channel", "create", "beta", "--kernel", kernels.old.digest)
    stocked.refit("kernel", "publish", bad)
    stocked.refit("rollout", "start", bad.digest, "--channel", channel, "--watch")
    stocked.refit("rollout", "rollback", "1", "--watch")
    mirror.list_release("6.1.9999")
    mirror.settings |= {"mirror": mirror.url, "cache": "cache"}

    for _ in range(2):
        mirror.fly(status=None)

    alarm = mirror.alarms()["autopilot-failed"]
    words = {"beta": "linux-6.1.9999.tar.sign", "stable": "failed on channel stable in rollout 1"}[channel]
    assert words in alarm["detail"] and alarm["count"] == 1


@pytest.mark.parametrize("setting, words", [
    ({"branch": "6.1.170"}, "stable branch"),
    ({"rules": {"routine": "later"}}, "emergency, normal and publish"),
    ({"rollout": {"allow_reopen": "true"}}, "allow_reopen"),
    ({"rollout": {"soak": "5"}}, "with its unit"),
    ({"key": "missing.key"}, "missing.key"),
])
def test_a_bad_setting_is_named(mirror, setting, words):
    mirror.settings |= setting

    assert words in mirror.fly(status=2).stderr


@pytest.mark.slow
def test_a_signed_tarball_from_releases_json_reaches_every_sandbox(fleet, mirror, kernels, folder):
    version = kernels.new.version
    package = os.environ["REFIT_TEST_SOURCE"].removeprefix("--source=")
    subprocess.run(f"""dpkg-deb -x {package} deb && tar -xf deb/usr/src/linux-source-6.1.tar.xz && rm -r deb &&
        mv linux-source-6.1 linux-{version} && patch -d linux-{version} -p1 <{kernels.new.path.with_suffix('.patch')} &&
        mkdir v6.x && tar --remove-files -cf linux.tar linux-{version} && xz -0 -T0 <linux.tar >v6.x/linux-{version}.tar.xz""",
                   shell=True, cwd=folder, check=True)
    with make_signer(folder, "maintainer") as sign:
        sign(folder / "linux.tar", f"v6.x/linux-{version}.tar.sign")
    fleet.add_agent()
    fleet.create("a", "b")
    mirror.list_release(version)
    mirror.settings |= {"mirror": mirror.url, "keyring": "maintainer.asc", "cache": "cache"}

    assert f"2 sandboxes run Linux {version}" in mirror.fly().stdout
    assert fleet.shell("b", "uname -r") == version + "\n"


def list_branches(mirror, *releases):
    (mirror.folder / "releases.json").write_text(json.dumps({"releases": [
        {"version": version, "moniker": moniker} for version, moniker in [("7.3.1", "stable"), *releases]]}))
    mirror.settings |= {"mirror": mirror.url, "keyring": "none"}


def test_a_new_fleet_starts_on_the_newest_long_term_branch(mirror, kernels, folder):
    del mirror.settings["branch"]
    list_branches(mirror, ("6.18.9", "longterm"), ("6.12.50", "longterm"))

    assert "Linux 6.18.9 is new" in mirror.fly(status=None).stderr
    assert "linux-6.18.9.tar.sign" in mirror.coordinator.refit(
        "kernel", "build", "--version=longterm", "--key", kernels.key, "--mirror", mirror.url, "--cache", folder / "cache",
        "--releases-url", mirror.settings["releases_url"], status=None).stderr


def test_it_leaves_its_branch_only_if_told_to_follow_and_keeps_patching_it_meanwhile(stocked, mirror, kernels):
    del mirror.settings["branch"]
    list_branches(mirror, ("6.12.50", "longterm"), (kernels.old.version, "longterm"))
    assert "nothing new" in mirror.fly().stdout

    mirror.settings["follow_long_term"] = True
    assert "Linux 6.12.50 is held up" in mirror.fly(status=1).stderr

    list_branches(mirror, ("6.12.50", "longterm"), (kernels.new.version, "longterm"))
    said = mirror.fly(status=None).stderr
    assert f"Linux {kernels.new.version} is new" in said and "Linux 6.12.50 is held up" in said
