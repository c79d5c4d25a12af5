"""The Firecracker driver, against a stand-in. `make test-firecracker` runs the `lab` tests on the real thing."""
import fcntl
import json
import re
import subprocess

import pytest
import yaml

from tests.e2e.harness import Agent, until
from tests.places import PROGRAMS, TOP


@pytest.fixture
def stand_in(data, folder):
    """The agent's settings, and the description that the stand-in will read."""
    description = yaml.safe_load(next(data.glob("firecracker/firecracker-*.yaml")).read_text())
    (folder / "api.json").write_text(json.dumps(description))
    for name in ["firecracker", "jailer"]:
        (folder / name).write_text("#!/bin/sh\nexec /usr/bin/python3 "
                                   f'{TOP}/tests/e2e/firecracker.py {folder}/api.json "$@"\n')
        (folder / name).chmod(0o755)
    return {"vmm": "firecracker", "accelerator": "kvm", "vmm_program": str(folder / "firecracker"),
            "jailer_program": str(folder / "jailer")}, description


def test_a_sandbox_lives_its_whole_life_on_firecracker(fleet, kernels, stand_in):
    agent = fleet.add_agent(**stand_in[0])
    fleet.create("a")
    boot = fleet.boot_id("a")
    assert fleet.sandbox("a")["vmm"].startswith("Firecracker 1.")
    assert fleet.shell("a", "tee note", input="kept") == "kept"
    assert not {"svm", "vmx"} & set(fleet.shell("a", "grep ^flags /proc/cpuinfo").split())

    agent.restart()
    assert fleet.boot_id("a") == boot

    assert fleet.roll_out(kernels.new)["state"] == "done"
    assert fleet.shell("a", "cat note; uname -r") == f"kept{kernels.new.release}\n"

    fleet.refit("sandbox", "rm", "a")
    until(lambda: not any(agent.state.glob("vms/*")))


def test_a_request_that_firecracker_refuses_fails_the_sandbox_with_its_words(fleet, folder, stand_in):
    settings, description = stand_in
    description["definitions"]["MachineConfiguration"]["properties"]["vcpu_count"]["maximum"] = 1
    (folder / "api.json").write_text(json.dumps(description))
    fleet.add_agent(**settings)

    assert "refused PUT /machine-config" in fleet.refit("sandbox", "create", "a", "--cpus=2", status=1).stderr


@pytest.mark.parametrize("change, words", [({"info": {"version": "1.13.2"}}, "needs Firecracker 1.14 or later"),
                                           ({"lacks_seccomp": True}, "has no seccomp filter")], ids=["old", "unfiltered"])
def test_a_firecracker_that_is_not_fit_gets_no_sandbox(fleet, folder, stand_in, change, words):
    (folder / "api.json").write_text(json.dumps(stand_in[1] | change))
    agent = fleet.add_agent(**stand_in[0])

    assert words in fleet.refit("sandbox", "create", "a", status=1).stderr
    assert ("1.14 or later" in agent.command("--check", status=None).stdout) == ("info" in change)


def test_a_sandbox_with_more_cpus_than_firecracker_takes_is_not_placed_on_it(fleet, stand_in):
    fleet.add_agent(**stand_in[0], cpus=64)

    assert "cannot give one guest so many CPUs" in fleet.refit("sandbox", "create", "a", "--cpus=33", status=1).stderr


def test_firecracker_is_not_given_a_disk_that_another_process_holds(fleet, stand_in):
    agent = fleet.add_agent(**stand_in[0])
    fleet.create("a")
    fleet.refit("sandbox", "stop", "a")

    with next(agent.state.glob("agent/disks/*.ext4")).open("r+b") as disk:
        fcntl.lockf(disk, fcntl.LOCK_EX)
        assert "has a lock on the disk" in fleet.refit("sandbox", "start", "a", status=1).stderr


@pytest.mark.parametrize("settings, program", [({}, "firecracker"), ({"vmm": "qemu"}, "qemu"), ({"accelerator": "emulation"},
                                                                                                "qemu")])
def test_a_node_that_has_both_vmms_prefers_firecracker(coordinator, kernels, folder, stand_in, root, settings, program):
    agent = Agent(folder / "node", coordinator, trusted_keys=[kernels.public_key], **{"accelerator": "kvm", **settings})

    report = subprocess.run(["unshare", "--mount", "sh", "-c", f'mount --bind {folder} /usr/local/bin && exec "$@"', "-",
                             PROGRAMS / agent.program, "--config", agent.config, "--check"], capture_output=True, text=True,
                            env=agent.variables).stdout

    assert re.search(rf"the VMM is \S*/{program}", report), report
