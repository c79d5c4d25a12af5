"""`refit kernel build` and its bundles."""
import contextlib
import functools
import http.server
import json
import lzma
import os
import shutil
import subprocess
import threading

import pytest

from tests.e2e.harness import refit
from tests.e2e.kernels import Bundle, write_tar
from tests.e2e.records import Repository

BUILD_SECONDS = 3600


@pytest.fixture
def build(kernels, folder):
    def build(*options, output="out.bundle", **keywords):
        return refit("kernel", "build", "--key", kernels.key, "--output", folder / output, *options,
                     timeout=BUILD_SECONDS, **keywords)

    return build


@pytest.fixture
def source():
    return os.environ["REFIT_TEST_SOURCE"]


def summary(feed, bundle):
    return json.loads(refit("triage", "--feed", feed, "--bundle", bundle, "--json").stdout)["summary"]


def test_minisign_accepts_a_bundles_signature(kernels, folder):
    subprocess.run(["tar", "-xf", kernels.old.path], cwd=folder, check=True)

    subprocess.run(["minisign", "-V", "-p", kernels.public_key_file, "-m", "manifest.json"], cwd=folder, check=True)
    verified = refit("kernel", "verify", kernels.old, "--key", kernels.public_key_file, "--json")
    assert kernels.old.digest in verified.stdout


def test_a_bundle_says_what_was_compiled_and_patched(kernels):
    files = kernels.panics.files()
    compiled, tree = (set(files[name].decode().split("\n")) for name in ["compiled.txt", "tree.txt"])

    assert {"kernel/fork.c", "kernel/locking/rtmutex.c", "include/linux/sched.h", "drivers/fault.c"} <= compiled
    assert "fs/btrfs/inode.c" in tree - compiled
    assert "kernel/fork.o" not in tree
    assert b"panic(" in files["patches/0001.patch"]
    assert b"drivers/fault.c" not in kernels.new.files()["compiled.txt"]


def test_a_key_is_never_overwritten(folder):
    refit("kernel", "keygen", folder / "signing")
    key = (folder / "signing.key").read_bytes()

    assert refit("kernel", "keygen", folder / "signing", status=None).returncode != 0
    assert (folder / "signing.key").read_bytes() == key
    assert (folder / "signing.key").stat().st_mode & 0o077 == 0


def test_an_option_that_kconfig_drops_fails_the_build(build, source, folder):
    (folder / "extra.config").write_text("CONFIG_E1000=y\n")

    result = build(source, "--config", folder / "extra.config", "--cache", folder / "cache", status=2)

    assert "CONFIG_E1000" in result.stderr and not (folder / "out.bundle").exists()


def test_a_claimed_fix_is_signed_and_closes_its_cve(build, source, kernels, folder):
    Repository(folder).add("CVE-2026-1000")
    patch = kernels.new.path.with_suffix(".patch")

    assert "--patch" in build(source, "--fixes=CVE-2026-1000", status=2).stderr
    build(source, "--patch", patch, "--fixes=cve-2026-1000")

    assert Bundle(folder / "out.bundle").manifest["fixes"] == ["CVE-2026-1000"]
    assert summary(folder, folder / "out.bundle")["fixed"] == 1 and summary(folder, kernels.new)["affected"] == 1


def test_a_disabled_option_takes_its_code_out(build, source, kernels, folder):
    Repository(folder).add("CVE-2026-1000", files=["drivers/net/virtio_net.c"])
    options = refit("triage", "--feed", folder, "--bundle", kernels.old, "--by-option").stdout

    assert "no option CONFIG_VIRTIO_NTE" in build(source, "--disable=VIRTIO_NTE", "--keep-tree", status=2).stderr
    build(source, "--disable=VIRTIO_NET", "--keep-tree")

    assert "CONFIG_VIRTIO_NET" not in options, "a guest needs it, so it is never advised"
    assert summary(folder, folder / "out.bundle")["not-built"] == 1


@contextlib.contextmanager
def make_signer(folder, name):
    """Leaves the public key in NAME.asc."""
    def gpg(*arguments):
        subprocess.run(["gpg", "--homedir", home, "--batch", "--passphrase=", *arguments], check=True, capture_output=True,
                       cwd=folder)

    home = folder / name
    home.mkdir(0o700)
    gpg("--quick-generate-key", f"{name}@example.com", "ed25519")
    gpg("--armor", "--output", f"{name}.asc", "--export")
    yield lambda path, signature: gpg("--armor", "--output", signature, "--detach-sign", path)
    subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)


@pytest.fixture
def mirror(folder):
    """Serves a release that holds no kernel, signed by a key that the test makes."""
    (folder / "v6.x").mkdir()
    tar = write_tar(folder / "linux-6.1.1.tar", {"linux-6.1.1/README": b"no kernel"})
    (folder / "v6.x/linux-6.1.1.tar.xz").write_bytes(lzma.compress(tar.read_bytes()))
    with make_signer(folder, "maintainer") as sign, make_signer(folder, "stranger"):
        sign(tar, "v6.x/linux-6.1.1.tar.sign")

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield ["--version=6.1.1", f"--mirror=http://127.0.0.1:{server.server_port}", "--cache", folder / "cache"]
        server.shutdown()


def test_a_tarball_is_unpacked_only_if_its_signature_holds(build, mirror, folder):
    tarball = folder / "v6.x/linux-6.1.1.tar.xz"
    genuine = tarball.read_bytes()

    def failure(keyring):
        result = build(*mirror, "--keyring", folder / keyring, status=None, env={"no_proxy": "*"})
        assert result.returncode != 0
        return result.stderr

    tarball.write_bytes(lzma.compress(lzma.decompress(genuine).replace(b"no kernel", b"No kernel")))
    assert "sign" in failure("maintainer.asc")

    tarball.write_bytes(genuine)
    assert "sign" in failure("stranger.asc")
    assert "Makefile" in failure("maintainer.asc")


def test_the_release_keys_are_fetched_afresh_and_believed_only_by_their_fingerprints(build, mirror, folder):
    ids = ["38DBBDC86092693E", "DEA66FF797772CDC", "79BE3E4300411886", "E7BFC8EC95861109"]
    options = ["--source", folder / "v6.x/linux-6.1.1.tar.xz", mirror[1].replace("--mirror", "--keys-url"), *mirror[2:]]

    def failure():
        result = build(*options, status=None, env={"no_proxy": "*"})
        assert result.returncode != 0
        return result.stderr

    refusal = failure()
    assert "--keyring" in refusal and all(f"/{key}.asc" in refusal for key in ids)

    for key in ids:
        shutil.copy(folder / "stranger.asc", folder / f"{key}.asc")
    assert "signature is not good" in failure()

    shutil.copy(folder / "maintainer.asc", folder / f"{ids[1]}.asc")
    assert "none of kernel.org's release keys" in failure()

    (folder / f"{ids[1]}.asc").write_text("<html>Are you a robot?</html>")
    refusal = failure()
    assert "using the last copy" in refusal and "none of kernel.org's release keys" in refusal


def test_a_mirror_cannot_pass_off_another_signed_release(build, mirror, folder):
    tar = write_tar(folder / "old.tar", {"linux-6.1/Makefile": b"VERSION = 6\nPATCHLEVEL = 1\nSUBLEVEL = 0\n"})
    (folder / "v6.x/linux-6.1.1.tar.xz").write_bytes(lzma.compress(tar.read_bytes()))
    (folder / "v6.x/linux-6.1.1.tar.sign").unlink()
    with make_signer(folder, "releaser") as sign:
        sign(tar, "v6.x/linux-6.1.1.tar.sign")

    result = build(*mirror, "--keyring", folder / "releaser.asc", status=None, env={"no_proxy": "*"})

    assert result.returncode != 0 and "it holds Linux 6.1, and not 6.1.1" in result.stderr


@pytest.mark.slow
def test_the_same_inputs_give_the_same_kernel(build, source, kernels, folder):
    build(source, "--cache", folder / "another-cache", "--jobs=3")

    assert Bundle(folder / "out.bundle").files()["vmlinux"] == kernels.old.files()["vmlinux"]
