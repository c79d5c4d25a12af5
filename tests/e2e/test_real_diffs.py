"""Judging by diffs, held against the compiler: what Refit calls left out must change no instruction of the kernel."""
import json
import os
import re
import subprocess
import tarfile

import pytest

from tests.e2e.harness import refit
from tests.e2e.kernels import Bundle
from tests.e2e.records import Repository, commit
from tests.e2e.test_builder import BUILD_SECONDS
from tests.places import RELEASE_PROGRAMS, TOP

TRAP = 'int trap __maybe_unused = ({ asm volatile(".fill 64, 1, 0x90"); 0; });'


def unpack(option, names, folder):
    """These files of a Debian source package."""
    subprocess.run(["dpkg-deb", "--extract", option.removeprefix("--source="), folder], check=True)
    with tarfile.open(next(folder.glob("usr/src/linux-source-*.tar.xz")), "r|xz") as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if name in names and member.isfile():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(archive.extractfile(member).read())


def split_hunks(path, folder):
    text = subprocess.run(["diff", "--unified", "--show-c-function", f"--label=a/{path}", f"--label=b/{path}",
                           folder / "old" / path, folder / "new" / path],
                          capture_output=True, text=True, errors="replace").stdout
    head, *hunks = re.split(r"^(?=@@ )", text, flags=re.MULTILINE)
    return [(path, head, hunk) for hunk in hunks]


def add_traps(source, target, hunks):
    """After the brace that opens the function of each hunk's first change, so that no line moves."""
    lines = source.read_text().split("\n")
    for hunk in hunks:
        head, *body = hunk.splitlines()
        index = int(re.match(r"@@ -(\d+)", head)[1]) - 1 + next(at for at, line in enumerate(body) if line[0] in "+-")
        start = next((at for at in range(index, 0, -1) if lines[at].startswith(("{", "}"))), 0)
        if lines[start] == "{":
            lines[start] += f" {TRAP}"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text("\n".join(lines))


def function_sizes(bundle, folder):
    (folder / "vmlinux").write_bytes(bundle.files()["vmlinux"])
    lines = subprocess.run(["nm", "--print-size", folder / "vmlinux"], capture_output=True, text=True, check=True).stdout
    return sorted(re.findall(r"^\w+ (\w+) [tT] (\S+)$", lines, re.MULTILINE))


@pytest.mark.slow
def test_the_hunks_between_two_releases_that_are_left_out_change_no_function(kernels, folder):
    old = os.environ["REFIT_TEST_SOURCE"]
    new = subprocess.run([TOP / "scripts/kernel-source", "newest", "6.1"], capture_output=True, text=True,
                         check=True).stdout.strip()
    compiled = sorted(name for name in kernels.old.files()["compiled.txt"].decode().split() if name.endswith((".c", ".h")))
    unpack(old, set(compiled), folder / "old")
    unpack(new, set(compiled), folder / "new")

    # Each hunk stands for the fix of a CVE of its own.
    hunks = {f"CVE-2026-{10000 + number}": hunk
             for number, hunk in enumerate(hunk for path in compiled for hunk in split_hunks(path, folder))}
    feed = Repository(folder / "feed")
    (folder / "patches").mkdir()
    for cve, (path, head, hunk) in hunks.items():
        feed.add(cve, "5.10:7.0", files=[path])
        (folder / f"patches/{commit(cve + '7.0')}.patch").write_text(head + hunk)
    report = json.loads(refit("triage", "--feed", feed, "--bundle", kernels.old, "--diffs", folder / "patches", "--all",
                              "--json", programs=RELEASE_PROGRAMS).stdout)
    verdicts = {cve["id"]: cve["built_in"] or cve["verdict"] for cve in report["cves"]}
    print({verdict: list(verdicts.values()).count(verdict) for verdict in set(verdicts.values())})

    left_out = [hunks[cve] for cve in hunks if verdicts[cve] == "not-built"]
    assert len(left_out) > 20 and list(verdicts.values()).count("confirmed") > len(hunks) / 3

    # Were such a function there after all, a trap in it would show in its size.
    for path in {path for path, _, _ in left_out}:
        add_traps(folder / "old" / path, folder / "trapped" / path, [hunk for name, _, hunk in left_out if name == path])
    patch = "".join(subprocess.run(["diff", "--unified", f"--label=a/{path}", f"--label=b/{path}", folder / "old" / path,
                                    folder / "trapped" / path], capture_output=True, text=True).stdout
                    for path in sorted({path for path, _, _ in left_out}))
    (folder / "traps.patch").write_text(patch)
    refit("kernel", "build", old, "--patch", folder / "traps.patch", "--key", kernels.key, "--keep-tree",
          "--output", folder / "trapped.bundle", timeout=BUILD_SECONDS, programs=RELEASE_PROGRAMS)

    assert patch.count(TRAP) > 20
    assert function_sizes(Bundle(folder / "trapped.bundle"), folder) == function_sizes(kernels.old, folder)
