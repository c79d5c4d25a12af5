"""Fresh Debian hosts with systemd, SSH and KVM, under emulation.

They reach nothing but each other. So their disk already has what Refit's packages depend on, an apt repository of its own,
and the compiled test kernels in a build cache.
"""
import os
import pathlib
import shlex
import shutil
import socket
import subprocess
import time

from tests.e2e.kernels import load_kernels
from tests.places import CACHE, TOP

HOSTS = ["alpha", "beta", "gamma"]
REPOSITORY = "srv/repository"
BUILD_CACHE = "srv/cache"
PACKAGES = TOP / "build/deb"


def run(*command, timeout=1800, check=True, **options):
    result = subprocess.run(command, text=True, capture_output=True, timeout=timeout, **{"input": ""} | options)
    assert not check or result.returncode == 0, f"{command} failed:\n{result.stdout[-8000:]}\n{result.stderr[-4000:]}"
    return result


def wait_for(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(1)


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)


def pack_update(root, package, folder, output):
    """An installed package again, with a higher version, and a byte more in each program."""
    fields = run("dpkg-query", f"--root={root}", "--status", package).stdout.splitlines()
    write(folder / "DEBIAN/control", "".join(f"{line}+lab1\n" if line.startswith("Version:") else f"{line}\n"
                                             for line in fields if not line.startswith("Status:")))
    for name in run("dpkg-query", f"--root={root}", "--listfiles", package).stdout.splitlines():
        source, target = root / name[1:], folder / name[1:]
        if source.is_symlink() or source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target, follow_symlinks=False)
            if name.startswith("/usr/bin/") and not source.is_symlink():
                target.write_bytes(source.read_bytes() + b"\0")
    run("dpkg-deb", "-Znone", "--build", folder, output)


def fill_repository(root, scratch):
    repository = root / REPOSITORY
    repository.mkdir()
    option, _, source = os.environ["REFIT_TEST_SOURCE"].partition("=")
    assert option == "--source", "the lab needs apt to offer two versions of linux-source-6.1"
    shutil.copy(source, repository)
    for package in ("linux-image-amd64", "qemu-system-x86"):
        pack_update(root, package, scratch / package, repository)
    write(repository / "Packages", run("dpkg-scanpackages", ".", cwd=repository).stdout)

    shutil.rmtree(root / "etc/apt/sources.list.d")
    write(root / "etc/apt/sources.list", f"deb [trusted=yes] file:/{REPOSITORY} ./\n")


def fill_build_cache(root):
    kernels = load_kernels()
    wanted = [bundle.files()["vmlinux"] for bundle in (kernels.old, kernels.new)]
    for vmlinux in CACHE.glob("kernels/*/vmlinux"):
        if vmlinux.read_bytes() in wanted:
            shutil.copytree(vmlinux.parent, root / BUILD_CACHE / "kernels" / vmlinux.parent.name)
    shutil.copy(kernels.new.path.with_suffix(".patch"), root / "srv")
    run("chmod", "-R", "a+rwX", root / BUILD_CACHE)
    (root / "root/.cache").mkdir(exist_ok=True)
    (root / "root/.cache/refit").symlink_to(f"/{BUILD_CACHE}")


class Lab:
    """Up to three hosts at a time, on one cable: a multicast group on loopback."""

    def __init__(self, folder):
        self.folder = pathlib.Path(folder)
        self.ssh_config = self.folder / "ssh_config"
        self.cable = free_port(socket.SOCK_DGRAM)
        root = self.folder / "root"

        root.mkdir()
        run("tar", "--extract", "--file", run(TOP / "scripts/debian-root", "server").stdout.strip(), "--directory", root)
        fill_repository(root, self.folder)
        fill_build_cache(root)
        self.set_up_access(root)

        for name in ("vmlinuz", "initrd.img"):
            shutil.copy(next(root.glob(f"boot/{name}-*")), self.folder / name)
        run("mke2fs", "-q", "-t", "ext4", "-d", root, self.folder / "disk", "16G")
        shutil.rmtree(root)

    def set_up_access(self, root):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        run("chroot", root, "useradd", "--create-home", "--shell=/bin/bash", "--password=*", "admin")
        write(root / "home/admin/.ssh/authorized_keys", (self.folder / "key.pub").read_text())
        write(root / "etc/sudoers.d/admin", "admin ALL=(ALL) NOPASSWD: ALL\n")
        write(self.folder / "known_hosts", "lab " + (root / "etc/ssh/ssh_host_ed25519_key.pub").read_text())
        write(self.ssh_config, f"User admin\nIdentityFile {self.folder}/key\nIdentitiesOnly yes\nBatchMode yes\n"
                               f"HostKeyAlias lab\nUserKnownHostsFile {self.folder}/known_hosts\nHostName 127.0.0.1\n"
                               "KexAlgorithms curve25519-sha256\nServerAliveInterval 20\n")

        (root / "etc/hostname").unlink()
        write(root / "etc/resolv.conf", "nameserver 127.0.0.1\n")
        write(root / "etc/hosts", "127.0.0.1 localhost\n" + "".join(
            f"192.0.2.{number} {name}.example.com {name}\n" for number, name in enumerate(HOSTS, 1)))
        for end, address in (("00", "10.0.2.15"), *((f"0{number}", f"192.0.2.{number}") for number in (1, 2, 3))):
            write(root / f"etc/systemd/network/{end}.network",
                  f"[Match]\nMACAddress=52:54:00:00:00:{end}\n[Network]\nAddress={address}/24\nLinkLocalAddressing=no\n")
        run("systemctl", f"--root={root}", "enable", "systemd-networkd")
        run("systemctl", f"--root={root}", "disable", "postgresql", "apt-daily.timer", "apt-daily-upgrade.timer")


class Host:
    def __init__(self, lab, name):
        index = HOSTS.index(name)
        self.name, self.lab, self.port = name, lab, free_port(socket.SOCK_STREAM)
        self.console = lab.folder / f"{name}.console"
        self.process = subprocess.Popen([
            "qemu-system-x86_64", "-M", "q35", "-accel", "tcg", "-cpu", "EPYC,+svm,+npt", "-smp", "1", "-m", "2G",
            "-nodefaults", "-display", "none", "-serial", f"file:{self.console}", "-device", "virtio-rng-pci",
            "-kernel", lab.folder / "vmlinuz", "-initrd", lab.folder / "initrd.img",
            "-append", f"root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.hostname={name}",
            "-drive", f"file={lab.folder}/disk,format=raw,if=virtio,snapshot=on",
            "-netdev", f"user,id=ssh,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-10.0.2.15:22",
            "-device", "virtio-net-pci,netdev=ssh,romfile=,mac=52:54:00:00:00:00",
            "-netdev", f"socket,id=cable,localaddr=127.0.0.1,mcast=239.0.0.1:{lab.cable}",
            "-device", f"virtio-net-pci,netdev=cable,romfile=,mac=52:54:00:00:00:0{index + 1}",
        ], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def await_ssh(self):
        def answers():
            assert self.process.poll() is None, f"{self.name} ended:\n{self.console.read_text(errors='replace')}"
            return self.ssh("test ! -e /run/nologin", check=False).returncode == 0

        wait_for(answers, f"SSH on {self.name}")

    def ssh(self, command, **options):
        return run("ssh", "-F", self.lab.ssh_config, "-oConnectTimeout=20", "-p", str(self.port), self.name, command, **options)

    def sh(self, script, **options):
        """As root."""
        return self.ssh(f"sudo -H bash -eo pipefail -c {shlex.quote(script)}", **options).stdout.strip()

    def receive(self, *paths):
        run("scp", "-r", "-F", self.lab.ssh_config, "-P", str(self.port), *paths, f"{self.name}:")
