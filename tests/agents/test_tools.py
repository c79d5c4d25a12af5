"""Package managers and other clients, against stand-in hosts with a secret and without. And programs that make sandboxes."""
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile

import pytest

from tests.e2e.harness import until

WHEEL = "tool-1.0-py3-none-any.whl"


def write_packages(site, url):
    (site / "simple/tool").mkdir(parents=True)
    (site / "simple/tool/index.html").write_text(f'<a href="{url}/{WHEEL}">{WHEEL}</a>')
    with zipfile.ZipFile(site / WHEEL, "w") as wheel:
        for name, text in {"tool.py": "print('pip')",
                           "tool-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1.0",
                           "tool-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
                           "tool-1.0.dist-info/RECORD": ""}.items():
            wheel.writestr(name, text)

    with tarfile.open(site / "tool.tgz", "w:gz") as package:
        for name, text in {"package.json": b'{"name": "@acme/tool", "version": "1.0.0"}',
                           "index.js": b"console.log('npm')"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            package.addfile(member, io.BytesIO(text))
    (site / "@acme").mkdir()
    (site / "@acme/tool").write_text(json.dumps({"name": "@acme/tool", "dist-tags": {"latest": "1.0.0"}, "versions": {
        "1.0.0": {"name": "@acme/tool", "version": "1.0.0", "dist": {"tarball": f"{url}/tool.tgz"}}}}))

    control = "Package: tool\nVersion: 1.0\nArchitecture: all\nMaintainer: a <a@example.com>\nDescription: a tool\n"
    (site / "deb/DEBIAN").mkdir(parents=True)
    (site / "deb/DEBIAN/control").write_text(control)
    (site / "deb/from-apt").write_text("apt\n")
    subprocess.run(["dpkg-deb", "--build", site / "deb", site / "tool.deb"], check=True, capture_output=True)
    deb = (site / "tool.deb").read_bytes()
    (site / "Packages.gz").write_bytes(gzip.compress(
        f"{control}Filename: tool.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n".encode()))

    (site / "page").write_text("wget\n")
    subprocess.run("git init -q source && cd source && echo git >file && git add file && "
                   "git -c user.name=a -c user.email=a@example.com commit -qm a && git clone -q --bare . ../tool.git && "
                   "git -C ../tool.git update-server-info", shell=True, check=True, cwd=site)


@pytest.mark.parametrize("name", ["brokered", "public"])
def test_pip_npm_apt_git_and_wget_verify_a_host_also_under_sudo(world, create, name):
    url = f"https://{name}.example.com/{name}"
    write_packages(world.outside.folder / "site" / name, url)
    world.refit("secret", "set", name, "--env=KEY", "--host=brokered.example.com", "--free", input=world.provider.mint())
    shell = create(name, secrets=[name])
    until(lambda: not world.get(f"/v1/secrets/{name}")["nodes"]["missing"])

    # The stand-in's own CA takes the place of a public one. The broker's is never added by hand.
    if name == "public":
        shell("cat >/usr/local/share/ca-certificates/site.crt; update-ca-certificates",
              input=(world.outside.folder / "site.crt").read_text())
    shell("useradd -m dev; echo 'dev ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dev;"
          "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*;"
          f"echo 'deb [trusted=yes] {url} ./' >/etc/apt/sources.list")

    assert shell(f"""pip install -q --index-url {url}/simple --target pip tool; python3 pip/tool.py
                     NODE_OPTIONS=--use-openssl-ca npm install --silent --no-audit --registry {url} @acme/tool
                     node node_modules/@acme/tool
                     sudo apt-get -qq update; sudo apt-get -qq install tool >/dev/null; cat /from-apt
                     sudo git clone -q {url}/tool.git; cat tool/file
                     sudo wget -qO- {url}/page""", "--user=dev").split() == ["pip", "npm", "apt", "git", "wget"]


PROGRAMS = {
    "bubblewrap": "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo inside",
    "chromium": "echo inside >page.html; chromium --headless --disable-gpu --dump-dom page.html",
    "podman": "mkdir -p root/bin; cp /bin/busybox root/bin; tar -cf root.tar -C root .;"
              "podman import -q root.tar tiny >/dev/null;"
              "podman run --rm tiny /bin/busybox echo inside",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_with_a_sandbox_of_its_own_runs_on_the_containers_profile_and_leads_to_it(world, create, program):
    plain, capable = create(f"plain-{program}"), create(program, channel="containers", memory_mib=1536)
    for shell in [plain, capable]:
        shell("useradd -m dev")

    assert "inside" in capable(PROGRAMS[program], "--user=dev")

    failure = world.refit("sandbox", "exec", f"plain-{program}", "--user=dev", "--", "bash", "-ec", PROGRAMS[program],
                          status=None)
    assert failure.returncode != 0 and "--profile containers" in failure.stderr, failure.stderr
