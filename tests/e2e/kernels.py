"""The test kernels: one real build, and others derived from it by a small patch and a relink.

Run as a program, with a source option, it builds them and prints their folder.
"""
import hashlib
import io
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile
import time
import types

from tests.places import CACHE, RELEASE_PROGRAMS, TOP

INPUTS = ["kernel-builds/config/*", "kernel-builds/evidence/*", "kernel-builds/builder/*", "lib/bundle/bundle.c",
          "tests/e2e/kernels.py"]
STALE_SECONDS = 7 * 24 * 3600

# These faults spare the builder's boot test, as one that shows only on a real host would.
FAULTS = {
    "panics": 'panic("test kernel");',
    "cannot_mount": 'unregister_filesystem(get_fs_type("ext4"));',
    "cannot_restore": "sock_unregister(PF_INET6);",
}


class Bundle:
    def __init__(self, path):
        self.path = path
        with tarfile.open(path) as archive:
            text = archive.extractfile("manifest.json").read()
        self.manifest = json.loads(text)
        self.digest = hashlib.sha256(text).hexdigest()
        self.version = self.manifest["version"]
        self.release = self.manifest["release"]

    def __fspath__(self):
        return str(self.path)

    def files(self):
        with tarfile.open(self.path) as archive:
            return {member.name: archive.extractfile(member).read() for member in archive}


def load_kernels():
    built = pathlib.Path(os.environ["REFIT_TEST_KERNELS"])
    return types.SimpleNamespace(key=built / "signing.key", public_key_file=built / "signing.pub",
                                 public_key=(built / "signing.pub").read_text().splitlines()[1],
                                 **{path.stem: Bundle(path) for path in built.glob("*.bundle")})


def write_tar(path, files):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return path


def sign_again(files, key, path, **changes):
    """A bundle of these files with a manifest to match, signed by the real minisign."""
    manifest = json.loads(files["manifest.json"]) | changes
    manifest["files"] = {name: hashlib.sha256(contents).hexdigest() for name, contents in files.items()
                         if not name.startswith("manifest.")}
    text = path.with_suffix(".json")
    text.write_text(json.dumps(manifest))
    subprocess.run(["minisign", "-S", "-s", key, "-t", "refit kernel manifest v1", "-m", text],
                   check=True, stdin=subprocess.DEVNULL, capture_output=True)
    signed = {"manifest.json": text.read_bytes(),
              "manifest.json.minisig": text.with_suffix(".json.minisig").read_bytes()}
    return Bundle(write_tar(path, files | signed))


def next_version_patch(version):
    _, minor, stable = version.split(".")
    return ("--- a/Makefile\n+++ b/Makefile\n@@ -3,3 +3,3 @@\n"
            f" PATCHLEVEL = {minor}\n-SUBLEVEL = {stable}\n+SUBLEVEL = {int(stable) + 1}\n EXTRAVERSION =\n")


def fault_patch(statement):
    source = ["#include <linux/fs.h>", "#include <linux/init.h>", "#include <linux/net.h>",
              "static int __init fault(void)", "{",
              '\tif (!strstr(saved_command_line, "refit_boot_test"))', "\t\t" + statement, "\treturn 0;", "}",
              "late_initcall(fault);"]
    return ("--- a/drivers/Makefile\n+++ b/drivers/Makefile\n@@ -1,2 +1,3 @@\n"
            " # SPDX-License-Identifier: GPL-2.0\n+obj-y += fault.o\n #\n"
            f"--- /dev/null\n+++ b/drivers/fault.c\n@@ -0,0 +1,{len(source)} @@\n"
            + "".join(f"+{line}\n" for line in source))


def build_all(source, folder):
    def refit(*arguments):
        subprocess.run([RELEASE_PROGRAMS / "refit", "kernel", *arguments], check=True, cwd=folder, stdout=sys.stderr)

    def build(name, *options):
        print(f"Building the test kernel {name}", file=sys.stderr)
        refit("build", source, "--key=signing.key", f"--output={name}.bundle", *options)

    refit("keygen", "signing")
    build("old", "--keep-tree")

    patches = {name: fault_patch(statement) for name, statement in FAULTS.items()}
    patches["new"] = next_version_patch(Bundle(folder / "old.bundle").version)
    for name, patch in patches.items():
        (folder / f"{name}.patch").write_text(patch)
        build(name, f"--patch={name}.patch", "--keep-tree")


def main(source):
    inputs = hashlib.sha256(source.encode())
    for pattern in INPUTS:
        for path in sorted(TOP.glob(pattern)):
            inputs.update(path.read_bytes())

    folder = CACHE / "test-kernels" / inputs.hexdigest()[:16]
    if not (folder / "complete").exists():
        # Another checkout may be using one that is newer.
        for other in folder.parent.glob("*"):
            if other == folder or other.stat().st_mtime < time.time() - STALE_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(parents=True)
        build_all(source, folder)
        (folder / "complete").touch()
    print(folder)


if __name__ == "__main__":
    main(sys.argv[1])
