"""docs/install.md, word for word, on fresh hosts."""
import re

from tests.e2e.kernels import load_kernels
from tests.lab.hosts import PACKAGES, Host, run
from tests.places import TOP

ONE_HOST = ["Start the coordinator", "Build a kernel", "Start the agent", "Run a sandbox"]


def commands(*headings):
    parts = re.split(r"^#+ (.*)\n", (TOP / "docs/install.md").read_text(), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    return "\n".join(line[4:] for heading in headings for line in sections[heading].splitlines() if line.startswith("    "))


def follow(host, *headings):
    assert host.sh(commands(*headings), timeout=900).splitlines()[-1] == load_kernels().old.release


def refit(host, arguments):
    return host.sh(f"REFIT_TOKEN=$(cat /var/lib/refit-coordinator/admin.token) refit {arguments}")


def test_the_guide_leads_from_packages_to_a_sandbox(lab):
    with Host(lab, "alpha") as host:
        host.await_ssh()
        host.receive(*PACKAGES.glob("*.deb"))
        follow(host, "Install the packages", *ONE_HOST)

        host.sh("apt-get purge --yes refit-agent")
        assert host.sh("systemctl is-active refit-agent", check=False) == "inactive"
        assert host.sh("cat /sys/fs/cgroup/machine.slice/refit-vms.service/refit-*/cgroup.procs"), "it outlives the package"


def test_the_guide_leads_from_make_install_to_a_sandbox(lab, tmp_path):
    """The host has no clone: it gets only what `make install` wrote."""
    with Host(lab, "alpha") as host:
        run("make", "-C", TOP, "install", f"DESTDIR={tmp_path}/staged")
        run("tar", "-cf", tmp_path / "local.tar", "-C", tmp_path / "staged/usr/local", ".")
        host.await_ssh()
        host.receive(tmp_path / "local.tar")
        host.sh("tar -xf local.tar -C /usr/local")
        follow(host, "Finish the installation", *ONE_HOST)

        # Without cgroups of their own, VMs stay in the unit's, where systemd would end them with it.
        host.sh("echo 'cgroups: false' >>/etc/refit/agent.yaml; systemctl restart refit-agent")
        refit(host, "sandbox create unlimited")
        boot = refit(host, "sandbox exec unlimited -- cat /proc/sys/kernel/random/boot_id")
        assert "/usr/bin/qemu-system-x86_64" in host.sh("systemd-cgls --no-pager --full --unit refit-agent.service")
        host.sh("systemctl restart refit-agent")
        assert refit(host, "sandbox exec unlimited -- cat /proc/sys/kernel/random/boot_id") == boot
