"""What a VMM that has been taken over could reach."""
import json
import os
import pathlib
import re
import subprocess

import pytest

from tests.e2e.harness import process_status
from tests.places import TOP


@pytest.mark.lab
def test_a_probe_in_a_vmms_place_reaches_nothing(fleet, folder):
    agent = fleet.add_agent(vmm="qemu")
    fleet.create("neighbour")
    [neighbour] = agent.vms()
    secrets = [agent.state / "agent/identity.json", *agent.state.glob("agent/disks/*")]
    subprocess.run(["gcc", "-o", folder / "probe", f"-DNEIGHBOUR_PID={neighbour}", TOP / "tests/e2e/probe.c",
                    "-DSECRET_FILES=" + ",".join(json.dumps(str(path)) for path in secrets)], check=True)
    outside = subprocess.run([folder / "probe"], capture_output=True, text=True).stdout

    agent.configure(vmm_program=str(folder / "probe"))
    agent.restart()
    inside = fleet.refit("sandbox", "create", "probe", status=1).stderr

    assert outside.count("reads-a-secret") == 2 and "signals-a-neighbour opens-a-socket" in outside and "survives" in outside
    assert inside.endswith("its console says: probe: reads-its-kernel end\n"), inside
    assert fleet.shell("neighbour", "echo fine") == "fine\n"


@pytest.mark.lab
def test_each_vmm_has_its_own_uid_namespaces_and_limits(fleet):
    agent = fleet.add_agent()
    fleet.create("a", "b")
    statuses = [process_status(pid) for pid in [agent.unprivileged_half(), *agent.vms()]]

    for status in statuses:
        assert (int(status["CapEff"], 16), int(status["CapPrm"], 16)) == (0, 0)
    assert len({uid for status in statuses for uid in status["Uid"].split()} - {"0"}) == 3
    assert all(status["Seccomp"] == "2" for status in statuses[1:])
    for kind in ["mnt", "pid", "net", "ipc"]:
        assert len({os.readlink(f"/proc/{pid}/ns/{kind}") for pid in ["self", *agent.vms()]}) == 3

    for pid in agent.vms():
        groups = [group for group in agent.cgroups() if str(pid) in (group / "cgroup.procs").read_text().split()]

        def limit(*names):
            [path] = [group / name for group in groups for name in names if (group / name).exists()]
            return int(path.read_text().split()[0])

        assert not os.environ.get("REFIT_TEST_LAB") or {group.parent.name for group in groups} == {"refit-vms.service"}
        assert 128 << 20 < limit("memory.max", "memory.limit_in_bytes") < 600 << 20
        assert (limit("cpu.max", "cpu.cfs_quota_us"), limit("pids.max")) == (150_000, 97)


def mapped_libraries(pid):
    return set(re.findall(r"/lib([\w+-]+?)(?:-gnutls)?\.so", pathlib.Path(f"/proc/{pid}/maps").read_text()))


def test_the_root_half_and_the_filter_map_no_http_tls_or_messaging_library(fleet):
    agent = fleet.add_agent()
    fleet.create("a")
    networking = {"curl", "microhttpd", "gnutls", "zmq"}
    root_half = mapped_libraries(agent.process.pid)

    assert process_status(agent.process.pid)["Uid"].split() == ["0"] * 4
    assert networking <= mapped_libraries(agent.unprivileged_half())
    assert not networking & mapped_libraries(agent.gateway())

    # The second set comes with libnftables, and the third with the sanitizers.
    assert {"nftables", "seccomp"} <= root_half
    assert root_half - {"c", "m", "nftables", "seccomp"} - {"mnl", "nftnl", "xtables", "gmp", "jansson"} <= {
        "asan", "ubsan", "stdc++", "gcc_s"}


@pytest.mark.lab
def test_a_guest_is_offered_no_nested_virtualisation(fleet):
    fleet.add_agent()
    fleet.create("a")

    flags = set(fleet.shell("a", "grep ^flags /proc/cpuinfo").split())

    assert "sse2" in flags and not flags & {"svm", "vmx"}


@pytest.mark.lab
def test_a_guests_pages_are_never_merged(fleet):
    agent = fleet.add_agent()
    fleet.create("a")

    mappings = re.findall(r"^VmFlags:(.*)", pathlib.Path(f"/proc/{agent.vms()[0]}/smaps").read_text(), re.MULTILINE)

    assert mappings and not any("mg" in mapping.split() for mapping in mappings)


def test_a_node_under_emulation_says_so(fleet):
    fleet.add_agent(accelerator="emulation", vmm="qemu")

    assert "no security boundary" in fleet.refit("node", "list").stdout
    assert "no security boundary" in fleet.agents[0].log()
