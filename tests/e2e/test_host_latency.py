"""How long a host's kernel or VMM takes to reach every sandbox."""
import time

import pytest

from tests.e2e.harness import until

DAY = 86400


def test_a_release_is_open_while_a_sandbox_is_on_an_older_or_an_unknown_one(play, stocked, kernels):
    def describe(node, name, host_kernel, age_days):
        node.send(report={"node": {"cpus": 8, "memory_mib": 4096, "accelerator": "KVM", "host_kernel": host_kernel,
                                   "host_kernel_built_usec": int((time.time() - age_days * DAY) * 1e6)}})
        until(lambda: (shown := stocked.get(f"/v1/nodes/{name}"))["state"] == "online"
              and (shown["host_kernel"] or "") == host_kernel)

    def releases():
        return {each["name"]: each for each in stocked.json("latency", "--hosts")["releases"]}

    def standing():
        return [releases()["6.1.0-10"][key] for key in ("state", "sandboxes_on_older")]

    busy, empty = play("busy").connect(), play("empty").connect()
    describe(busy, "busy", "6.1.0-9", 30)
    sandbox = stocked.call("POST", "/v1/sandboxes", {})
    busy.send(report={"sandboxes": [{"id": sandbox["id"], "state": "RUNNING", "kernel": kernels.old.digest, "move": 1}]})
    until(lambda: stocked.get(f"/v1/sandboxes/{sandbox['id']}")["state"] == "running")
    assert [releases()["6.1.0-9"][key] for key in ("state", "seconds")] == ["first", None]

    describe(empty, "empty", "6.1.0-10", 2)
    assert standing() == ["open", 1]
    describe(busy, "busy", "", 0)
    assert standing() == ["open", 1]
    describe(busy, "busy", "6.1.0-10", 2)
    assert standing() == ["covered", 0] and releases()["6.1.0-10"]["seconds"] == pytest.approx(2 * DAY, abs=600)
    assert "6.1.0-10" in stocked.refit("latency", "--hosts").stdout
