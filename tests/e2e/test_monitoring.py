"""The metrics, the alert rules and the Grafana dashboard, with a real Prometheus."""
import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request

from tests.e2e.harness import free_port, until
from tests.e2e.mixed import mixed_fleet
from tests.e2e.past import day, give_past
from tests.e2e.records import kev
from tests.places import TOP

MONITORING = TOP / "monitoring"


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read()


@contextlib.contextmanager
def prometheus(folder, coordinator, agent_port):
    """It runs on the example configuration, with each of the alerts' long waits cut to seconds.

    Gives a function from a query to its series.
    """
    def query(expression):
        with contextlib.suppress(OSError):
            return json.loads(fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"))["data"]["result"]

    address = f"127.0.0.1:{free_port()}"
    (folder / "alerts.yaml").write_text(re.sub(r"\b\d+[mhd]\b", "4s", (MONITORING / "alerts.yaml").read_text()))
    shutil.copy(coordinator.state / "tls.crt", folder)
    (folder / "refit.token").write_text(coordinator.refit("token", "create", "prometheus", "--role", "viewer").stdout)
    (folder / "prometheus.yaml").write_text(
        "global: {scrape_interval: 1s, evaluation_interval: 1s}\n" + (MONITORING / "prometheus.yaml").read_text()
        .replace("coordinator.example.com:7440", f"127.0.0.1:{coordinator.port}")
        .replace("node-1.example.com:7442", f"127.0.0.1:{agent_port}"))

    with subprocess.Popen(["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=series",
                           f"--web.listen-address={address}"], cwd=folder) as process:
        try:
            yield query
        finally:
            process.kill()


def test_each_alert_rule_fires_when_it_should():
    promtool("test", "rules", TOP / "tests/e2e/alerts.yaml")


def test_an_empty_coordinator_has_metrics(coordinator):
    promtool("check", "metrics", input=coordinator.get("/metrics"))
    assert b"\nrefit_verdicts_known 0\n" in coordinator.get("/metrics")


def test_prometheus_scrapes_a_fleet_and_every_query_has_data(fleet, kernels, folder):
    coordinator, port = fleet.coordinator, free_port()
    coordinator.configure(webhooks={"ops": {"url": f"http://127.0.0.1:{free_port()}", "format": "slack"}})
    coordinator.refit("channel", "create", "newest", "--kernel", give_past(coordinator, kernels, folder)["C"].digest)
    fleet.add_agent(metrics_listen=f"127.0.0.1:{port}")
    fleet.create("a-keyed_sandbox", channel="newest")
    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    queries = [target["expr"].replace("$priority", "any") for panel in panels for target in panel["targets"]]

    for text in [coordinator.get("/metrics"), fetch(f"http://127.0.0.1:{port}/metrics")]:
        promtool("check", "metrics", input=text)
        assert b"a-keyed_sandbox" not in text

    with prometheus(folder, coordinator, port) as query:
        until(lambda: query("count(count_over_time(up[1m]) > 2 and up == 1) == 2"))
        until(lambda: query('ALERTS{alertname="RefitDeadlineMissed", alertstate="firing"}'))

        assert len(queries) > 10 and [expression for expression in queries if not query(expression)] == []
        assert all(map(query, re.findall(r"refit_\w+", (MONITORING / "alerts.yaml").read_text())))
        assert query('refit_exposed_sandboxes{priority="any"} == 1') and query('refit_agent_sandboxes{phase="running"} == 1')


def test_each_alert_fires_in_a_real_prometheus_once_its_trouble_begins(folder, kernels, image):
    def await_firing(*names):
        def firing():
            return {series["metric"]["alertname"] for series in query('ALERTS{alertstate="firing"}') or []}

        expected.update(f"Refit{name}" for name in names)
        until(lambda: firing() >= expected)
        assert firing() == expected

    expected = set()
    hook = {"ops": {"url": f"http://127.0.0.1:{free_port()}", "format": "slack", "events": ["rollout-started"]}}
    with (mixed_fleet(folder, kernels, image, webhooks=hook) as coordinator,
          prometheus(folder, coordinator, free_port()) as query):
        await_firing("DeadlineMissed", "UpdateWaiting", "ExploitedWithoutUpdate")

        catalogue = json.loads(kev(("CVE-2025-1006", "Linux", "Kernel")))
        (folder / "old.json").write_text(json.dumps(catalogue | {"dateReleased": day(0)}))
        coordinator.refit("feed", "add", "kev", folder / "old.json")
        await_firing("FeedStale")

        coordinator.simulated.close()
        await_firing("NodeSilent")
        coordinator.refit("rollout", "start", "6.1.104", "--channel=legacy")
        await_firing("RolloutStuck", "WebhookFailing")

        coordinator.kill()
        until(lambda: query('ALERTS{alertname="RefitFiguresUnknown", alertstate="firing"}'))
