"""--check, on hosts that are broken in a mount namespace of their own."""
import json
import socket
import subprocess

import pytest

from tests.e2e.harness import Agent
from tests.places import PROGRAMS


def findings(daemon, damage="true", wanted="failure"):
    result = subprocess.run(["unshare", "--mount", "sh", "-c", f'{damage} && exec "$@"', "-", PROGRAMS / daemon.program,
                             "--config", daemon.config, "--check", "--json"], capture_output=True, env=daemon.variables)
    report = json.loads(result.stdout)
    failures = {check["name"]: check for check in report["checks"] if check["result"] == "failure"}
    assert result.returncode == bool(failures) == (not report["ok"])
    assert all(bool(check["remedy"]) == (check["result"] != "ok") for check in report["checks"])
    return {check["name"] for check in report["checks"] if check["result"] == wanted}


@pytest.fixture
def agent(root, folder, coordinator, kernels):
    return Agent(folder / "node", coordinator, trusted_keys=[kernels.public_key])


def test_a_sound_node_passes_and_nothing_is_changed(agent):
    assert findings(agent) == set()
    assert "a VM's rules load" in agent.command("--check").stdout and not agent.state.exists()
    assert subprocess.check_output(["nft", "list", "ruleset"]) == b""


def test_each_thing_that_a_node_lacks_is_named(agent):
    assert findings(agent, "mount -t tmpfs -o ro none /sys/fs/cgroup") == {"cgroups"}
    assert findings(agent, "mount -t tmpfs none /dev/net") == {"tap"}
    agent.state.mkdir()
    assert findings(agent, f"mount -t tmpfs -o size=1M none {agent.state}") == {"disk"}
    agent.configure(accelerator="kvm")
    assert findings(agent, "{ test ! -e /dev/kvm || mount --bind /dev/null /dev/kvm; }") == {"kvm"}
    agent.configure(coordinator="https://127.0.0.1:1, http://127.0.0.1:2")
    assert "must look like" in agent.command("--check", status=2).stderr


def test_a_node_that_cannot_limit_its_vms_says_so_and_does_not_join(agent, coordinator):
    result = subprocess.run(["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"', "-",
                             PROGRAMS / agent.program, "--config", agent.config], capture_output=True, text=True,
                            env=agent.variables, timeout=60)

    assert result.returncode == 1 and "cannot limit VMs with cgroups" in result.stderr
    assert len(result.stderr.splitlines()) == 1 and coordinator.get("/v1/nodes")["nodes"] == []


def test_a_coordinator_is_checked_while_it_runs(root, coordinator):
    assert findings(coordinator) == set()
    assert "only this host can reach" in coordinator.command("--check").stdout
    assert "only one of" in coordinator.command("--check", "--init", status=2).stderr

    coordinator.configure(link_listen="192.0.2.1:7441")
    (coordinator.state / "secrets.key").write_text("not a key")
    assert findings(coordinator) == {"link", "key"}

    coordinator.kill()
    with socket.create_server(("127.0.0.1", coordinator.port)):
        assert "api" in findings(coordinator)


def test_each_departure_from_firecrackers_guidance_is_a_warning_with_a_remedy(agent):
    def warnings(value, swap):
        damage = f"""for folder in kernel/mm module devices/system/cpu; do mount -t tmpfs none /sys/$folder; done
            for file in kernel/mm/ksm/run module/kvm_amd/parameters/nested devices/system/cpu/smt/active; do
                mkdir -p /sys/${{file%/*}}; echo {value} >/sys/$file; done
            printf 'Filename Type\\n{swap}' >/sys/module/swaps; mount --bind /sys/module/swaps /proc/swaps"""
        return findings(agent, damage, "warning") & {"smt", "ksm", "swap", "nesting"}

    assert warnings(1, "/dev/sda2 partition") == {"smt", "ksm", "swap", "nesting"}
    assert warnings(0, "") == set()
