"""The playbooks, over SSH, on two fresh hosts. The tests are one story, and run in order."""
import base64
import hashlib
import json
import os
import re

import pytest

from tests.e2e.harness import FIRECRACKER_DIR
from tests.e2e.kernels import load_kernels
from tests.lab.hosts import BUILD_CACHE, PACKAGES, REPOSITORY, Host, run, wait_for
from tests.places import TOP

STATE = "/var/lib/refit-coordinator"
DATABASE_PASSWORD = "lab:pass\\word-0123456789"


class Fleet:
    """alpha is the coordinator and the build machine, and beta the node."""

    def __init__(self, lab, alpha, beta):
        self.lab, self.alpha, self.beta = lab, alpha, beta
        self.groups = {"coordinators": [alpha], "builders": [alpha], "nodes": [beta]}
        self.variables = {"refit_autopilot_settings": {"cache": f"/{BUILD_CACHE}"}}
        self.output = ""

    def play(self, playbook, **variables):
        """Returns how many tasks changed something."""
        inventory = self.lab.folder / "inventory.json"
        inventory.write_text(json.dumps({
            group: {"hosts": {f"{host.name}.example.com": {"ansible_port": host.port} for host in hosts}}
            for group, hosts in self.groups.items()
        } | {"all": {"vars": self.variables | variables | {
            "ansible_host": "127.0.0.1", "refit_address": "{{ inventory_hostname }}",
            "ansible_ssh_common_args": f"-F {self.lab.ssh_config}"}}}))

        result = run("ansible-playbook", "-i", inventory, "--diff", "-v", playbook, cwd=TOP / "ansible",
                     env=os.environ | {"LC_ALL": "C.UTF-8", "ANSIBLE_TIMEOUT": "60", "ANSIBLE_HOME": str(self.lab.folder)})
        self.output += result.stdout + result.stderr
        return sum(map(int, re.findall(r" changed=(\d+) ", result.stdout.split("PLAY RECAP")[1])))

    def refit(self, arguments):
        return self.alpha.sh(f"refit {arguments}")

    def node(self):
        return json.loads(self.refit("node show beta.example.com --json"))

    def inside(self, command):
        return self.refit(f"sandbox exec work -- {command}")

    def sandbox_boot(self):
        return self.inside("cat /proc/sys/kernel/random/boot_id")

    def secrets(self):
        return set(self.alpha.sh(f"cat {STATE}/admin.token {STATE}/secrets.key; cd /var/lib/refit-autopilot; "
                                 "tail -n 1 signing.key; sed -n 's/^token: //p' .config/refit/config.yaml").split()
                   + [self.beta.sh("cat /etc/refit/join-token")])

    def leaked(self, secrets):
        """Also as Ansible reads files: in base64."""
        return [secret for secret in secrets
                if secret in self.output or base64.b64encode(secret.encode()).decode()[:-4] in self.output]


def unit(host, name, *properties):
    return host.sh(f"systemctl show --value {' '.join(f'-p {key}' for key in properties)} {name}")


@pytest.fixture(scope="module")
def fleet(lab):
    with Host(lab, "alpha") as alpha, Host(lab, "beta") as beta:
        alpha.await_ssh()
        beta.await_ssh()
        yield Fleet(lab, alpha, beta)


def test_lintian_has_nothing_to_say():
    assert run("lintian", "--allow-root", "--fail-on=error,warning", *PACKAGES.glob("*.deb")).stdout == ""


def test_one_playbook_makes_a_fleet_and_prints_no_secret(fleet, tmp_path):
    run(TOP / "scripts/busybox-image", tmp_path / "image")
    run("debugfs", "-w", "-R", "mkdir /from-the-inventory", tmp_path / "image")

    assert fleet.play("site.yml", refit_image=str(tmp_path / "image")) > 0
    assert f"A sandbox ran Linux {load_kernels().old.release}." in fleet.output
    assert fleet.node()["accelerator"] == "kvm"

    secrets = fleet.secrets()
    assert len(secrets) == 5 and not fleet.leaked(secrets)

    fleet.refit("sandbox create work --memory 128M --disk 64M")
    fleet.inside("sh -c 'cd /from-the-inventory && echo kept >/note'")


def test_a_second_run_changes_nothing(fleet):
    boot = fleet.sandbox_boot()
    assert fleet.play("site.yml") == 0
    assert fleet.sandbox_boot() == boot


def test_a_kernel_rolls_out(fleet):
    fleet.alpha.sh(f"""cd /var/lib/refit-autopilot
        runuser -u refit-autopilot -- refit kernel build --source /{REPOSITORY}/linux-source-*.deb --patch /srv/new.patch \
            --cache /{BUILD_CACHE} --key signing.key --output new.bundle
        runuser -u refit-autopilot -- refit kernel publish new.bundle""")
    fleet.refit(f"rollout start {load_kernels().new.version} --soak 1s --watch")
    assert fleet.inside("sh -c 'uname -r; cat /note'").split() == [load_kernels().new.release, "kept"]


def test_the_walls_hold_inside_the_hardened_unit(fleet):
    fleet.refit("drill")
    environments = fleet.beta.sh("""for pid in $(cat /sys/fs/cgroup/system.slice/refit-agent.service/cgroup.procs); do
        if grep -qE "refit-(gateway|broker)" /proc/$pid/cmdline; then tr '\\0' '\\n' </proc/$pid/environ; fi; done""")
    assert "INVOCATION_ID=" in environments and "NOTIFY_SOCKET=" not in environments


def test_autopilot_runs_in_its_unit(fleet):
    def last_look():
        return fleet.alpha.sh("stat -c %y /var/lib/refit-autopilot/logbook.json")

    before = last_look()
    fleet.play("site.yml", refit_autopilot=True)

    wait_for(lambda: last_look() != before, "its first look")
    assert [unit(fleet.alpha, "refit-autopilot", key) for key in ("ActiveState", "NRestarts")] == ["active", "0"]
    assert fleet.alpha.sh("journalctl --output=cat _SYSTEMD_UNIT=refit-autopilot.service") == ""
    fleet.alpha.sh("systemctl disable --now refit-autopilot")


def test_firecracker_is_installed_by_its_checksum_and_takes_the_sandbox_over(fleet, tmp_path):
    if not FIRECRACKER_DIR:
        pytest.skip("it needs FIRECRACKER_DIR")
    archive, boot = tmp_path / "firecracker.tgz", fleet.sandbox_boot()
    run("tar", "-czf", archive, "-C", FIRECRACKER_DIR, "--transform=s|.*|release/&-v1.16.1-x86_64|", "firecracker", "jailer")
    fleet.beta.receive(archive)
    release = {"refit_firecracker_version": "1.16.1", "refit_firecracker_url": "file:///home/admin/firecracker.tgz"}

    with pytest.raises(AssertionError, match="did not match"):
        fleet.play("site.yml", refit_firecracker_sha256="0" * 64, **release)
    fleet.play("site.yml", refit_firecracker_sha256=hashlib.sha256(archive.read_bytes()).hexdigest(), **release)

    wait_for(lambda: fleet.node()["vmm"].startswith("Firecracker"), "the node to name its new VMM")
    fleet.refit("rollout start --vmm --soak 1s --watch")
    assert json.loads(fleet.refit("sandbox show work --json"))["vmm"].startswith("Firecracker") and fleet.sandbox_boot() != boot
    assert fleet.inside("cat /note") == "kept"

    fleet.beta.sh("rm /usr/local/bin/firecracker; systemctl restart refit-agent")
    wait_for(lambda: fleet.node()["vmm"].startswith("QEMU"), "the node to go back to QEMU")


def test_the_watchdog_replaces_a_hung_agent_and_no_sandbox_stops(fleet):
    boot = fleet.sandbox_boot()
    assert unit(fleet.alpha, "refit-coordinator", "NRestarts") == unit(fleet.beta, "refit-agent", "NRestarts") == "0"

    main = unit(fleet.beta, "refit-agent", "MainPID")
    fleet.beta.sh(f"""for pid in $(cat /proc/{main}/task/{main}/children); do
        if [[ $(</proc/$pid/comm) == refit-agent ]]; then kill -STOP $pid; fi; done""")
    wait_for(lambda: unit(fleet.beta, "refit-agent", "NRestarts") == "1" and fleet.node()["state"] == "online", "a restart")
    assert "Watchdog timeout" in fleet.beta.sh("journalctl -u refit-agent")
    assert fleet.sandbox_boot() == boot


def test_patching_reboots_the_host_and_the_sandbox_returns_with_its_data(fleet):
    boot, vmm = fleet.beta.sh("cat /proc/sys/kernel/random/boot_id"), fleet.node()["vmm_digest"]
    fleet.inside("sh -c 'echo just now >>/note'")
    fleet.play("patch-hosts.yml")

    assert fleet.beta.sh("cat /proc/sys/kernel/random/boot_id") != boot
    assert fleet.beta.sh("dpkg-query --show linux-image-amd64").endswith("+lab1")
    node = fleet.node()
    assert node["service"] == "in-service" and node["vmm_digest"] != vmm
    assert fleet.inside("cat /note") == "kept\njust now"
    assert fleet.play("patch-hosts.yml") == 0


def test_a_standby_joins_once_the_store_is_in_postgresql(fleet):
    url = "postgresql://refit@alpha.example.com/refit?sslmode=prefer"
    fleet.alpha.sh("""cd /etc/postgresql/*/main
        echo "listen_addresses = '*'" >>postgresql.conf
        echo 'host refit refit samenet scram-sha-256' >>pg_hba.conf
        systemctl start postgresql
        runuser -u postgres -- psql -v ON_ERROR_STOP=1""",
                   input=f"CREATE USER refit PASSWORD '{DATABASE_PASSWORD}'; CREATE DATABASE refit OWNER refit;")
    fleet.alpha.sh(f"""systemctl stop refit-coordinator
        echo 'database: {url}' >>/etc/refit/coordinator.yaml
        PGPASSWORD='{DATABASE_PASSWORD}' runuser -u refit-coordinator -- refit-coordinator --move-database""")

    fleet.groups["coordinators"].append(fleet.beta)
    fleet.variables |= {"refit_database": url, "refit_database_password": DATABASE_PASSWORD,
                        "refit_coordinator_settings": {"leader_timeout": "1m"}}
    fleet.play("site.yml")
    assert unit(fleet.beta, "refit-coordinator", "ActiveState") == "active"
    assert "0123456789" not in fleet.output


def test_rotation_locks_nobody_out_and_the_standby_can_take_over(fleet):
    old, old_token, boot = fleet.secrets(), fleet.alpha.sh(f"cat {STATE}/admin.token"), fleet.sandbox_boot()
    fleet.play("rotate.yml")

    new = fleet.secrets()
    assert len(new - old) == 3 and not fleet.leaked(old | new)
    assert fleet.alpha.sh("REFIT_TOKEN=$(cat) refit status >/dev/null || echo refused", input=old_token) == "refused"
    fleet.alpha.sh("runuser -u refit-autopilot -- refit status")
    assert fleet.beta.sh(f"cat {STATE}/secrets.key") == fleet.alpha.sh(f"cat {STATE}/secrets.key")

    assert unit(fleet.beta, "refit-coordinator", "NRestarts") == "0", "a standby feeds the watchdog too"
    for host in (fleet.alpha, fleet.beta):
        host.sh("systemctl stop refit-coordinator")
        wait_for(lambda: "online" in host.sh("refit node list", check=False), "the other to lead")
        assert fleet.sandbox_boot() == boot
        host.sh("systemctl start refit-coordinator")


def test_an_upgrade_restarts_the_daemons_and_no_sandbox(fleet, tmp_path):
    newer = tmp_path / "newer"
    newer.mkdir()
    for package in PACKAGES.glob("*.deb"):
        version = run("dpkg-deb", "--field", package, "Version").stdout.strip()
        run("dpkg-deb", "--raw-extract", package, tmp_path / package.name)
        control = tmp_path / package.name / "DEBIAN/control"
        control.write_text(re.sub(rf"(Version: |refit-guest \(= ){re.escape(version)}", r"\g<0>+lab1", control.read_text()))
        run("dpkg-deb", "-Znone", "--build", tmp_path / package.name, newer)

    daemons = [(fleet.alpha, "refit-coordinator"), (fleet.beta, "refit-coordinator"), (fleet.beta, "refit-agent")]
    before, boot = [unit(host, name, "MainPID") for host, name in daemons], fleet.sandbox_boot()
    fleet.variables["refit_packages"] = str(newer)
    fleet.output = ""
    fleet.play("upgrade.yml")
    assert re.findall(r"Give the packages to apt.*\nchanged: \[(\w+)", fleet.output) == ["beta", "alpha"], "the standby first"

    for (host, name), pid in zip(daemons, before):
        assert host.sh(f"dpkg-query --show {name}").endswith("+lab1")
        assert unit(host, name, "MainPID") not in (pid, "0")
    assert fleet.sandbox_boot() == boot
