"""A fleet that E2B's SDKs reach as they would a real one: by wildcard names, on port 443, with a CA's certificate."""
import contextlib
import hashlib
import os
import pathlib
import subprocess

from tests.e2e.authority import Authority
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import refit
from tests.places import TOP

DOMAIN = "sandboxes.example.com"


def checkout():
    if not os.environ.get("E2B_DIR"):
        raise SystemExit("error: set E2B_DIR to a checkout of E2B; docs/e2b.md says how to prepare it")
    return pathlib.Path(os.environ["E2B_DIR"])


def sdk_python():
    return checkout() / "packages/python-sdk/.venv/bin/python"


def base_image():
    version = hashlib.sha256(b"".join((TOP / "cli/e2b.c").read_bytes().split())).hexdigest()[:8]
    tar = pathlib.Path(os.environ["REFIT_CACHE"]) / f"roots/e2b-{version}.tar"
    if not tar.exists():
        tar.parent.mkdir(parents=True, exist_ok=True)
        refit("e2b", "base", "--output", tar.with_suffix(".partial"), env=os.environ, timeout=1800)
        tar.with_suffix(".partial").rename(tar)
    return tar


@contextlib.contextmanager
def resolving_to_loopback(folder):
    """For this mount namespace, which is the tests' own."""
    assert os.environ.get("REFIT_TEST_ISOLATED"), "this needs root"
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    with subprocess.Popen(["dnsmasq", "--no-daemon", "--no-resolv", "--conf-file=", f"--address=/{DOMAIN}/127.0.0.1",
                           f"--local=/{DOMAIN}/"], stderr=subprocess.DEVNULL) as dnsmasq:
        try:
            yield
        finally:
            dnsmasq.kill()
            subprocess.run(["umount", "/etc/resolv.conf"], check=True)


@contextlib.contextmanager
def e2b_fleet():
    """Its `variables` are all that an SDK is given."""
    with running_fleet() as fleet, resolving_to_loopback(fleet.folder):
        authority = Authority(fleet.folder)
        certificate, key = authority.sign("previews", f"*.{DOMAIN}")
        fleet.refit("image", "import", base_image(), "--name=base", timeout=900)
        fleet.refit("tenant", "set", "platform", "--image=base")
        fleet.add_agent(memory="10G", cpus=32)
        fleet.add_edge(preview_listen="127.0.0.1:443", preview_domain=DOMAIN, preview_certificate_file=str(certificate),
                       preview_key_file=str(key))

        # Or the node would drop the image between tests, and fetch it again.
        fleet.create("keeps-the-image", image="base")
        fleet.refit("sandbox", "stop", "keeps-the-image")

        token = fleet.json("token", "create", "platform", "--role=runner", "--tenant=platform")["token"]
        fleet.variables = {**fleet.json("e2b", "env", token=token), "PATH": os.environ["PATH"], "NO_COLOR": "1",
                           "HOME": str(fleet.folder),
                           "SSL_CERT_FILE": str(authority.path), "NODE_EXTRA_CA_CERTS": str(authority.path)}
        yield fleet


if __name__ == "__main__":
    base_image()
