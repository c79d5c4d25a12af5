"""`refit triage` on the CNA's unpacked records and the reference build, beside `jq empty` on the same JSON."""
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

from tests.bench.results import report
from tests.e2e.harness import Coordinator
from tests.e2e.kernels import load_kernels, sign_again
from tests.places import PROGRAMS

ROUNDS = 7


def measure(command, folder, stdin=None):
    """Seconds on the clock, seconds of CPU, and peak MiB."""
    start = time.perf_counter()
    subprocess.run(["/usr/bin/time", "--format=%U %S %M", f"--output={folder}/usage", *command], input=stdin, check=True,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    elapsed = time.perf_counter() - start
    user, system, kib = map(float, (folder / "usage").read_text().split())
    return elapsed, user + system, kib / 1024


def measure_rejudging(folder, lists):
    """From asking about a kernel that was just published, with the reference build's files, to the whole answer."""
    kernels = load_kernels()
    files = kernels.old.files() | {name: (lists / name).read_bytes() for name in ["compiled.txt", "tree.txt"]}
    coordinator, milliseconds = Coordinator(folder / "coordinator"), []
    coordinator.start()
    try:
        coordinator.refit("feed", "add", "cna", folder / "cve")
        for number in range(ROUNDS):
            bundle = sign_again(files, kernels.key, folder / "kernel.bundle", version="6.1.170", tools=str(number))
            coordinator.refit("kernel", "publish", bundle)
            start = time.perf_counter()
            coordinator.refit("triage", bundle.digest)
            milliseconds.append(1000 * (time.perf_counter() - start))
    finally:
        coordinator.kill()
    return statistics.median(milliseconds)


def main(folder):
    data = pathlib.Path(os.environ.get("REFIT_TEST_DATA") or sys.exit("error: this needs REFIT_TEST_DATA")) / "cve"
    lists = data / "reference-6.1.170"
    subprocess.run(["tar", "-xf", next(data.glob("linux-vulns-*.tar.xz")), "-C", folder], check=True)
    records = b"\0".join(map(bytes, folder.glob("cve/*/*/CVE-*.json")))
    command = [PROGRAMS / "refit", "triage", "--feed", folder, "--version=6.1.170", "--compiled", lists / "compiled.txt",
               "--tree", lists / "tree.txt"]

    runs = {"jq empty": [], "refit triage": [], "refit triage --all": []}
    for _ in range(ROUNDS):
        runs["jq empty"].append(measure(["xargs", "-0", "jq", "empty"], folder, records))
        runs["refit triage"].append(measure(command, folder))
        runs["refit triage --all"].append(measure([*command, "--all"], folder))
    medians = {name: [statistics.median(column) for column in zip(*each)] for name, each in runs.items()}

    report("triage", [["", "SECONDS", "CPU SECONDS", "PEAK MIB"]] + [
        [name, f"{wall:.3f}", f"{cpu:.2f}", f"{mib:.0f}"] for name, (wall, cpu, mib) in medians.items()], {
        "time_ratio": round(medians["refit triage"][0] / medians["jq empty"][0], 3),
        "peak_mib": round(max(run[2] for run in runs["refit triage"]), 1),
        "rejudge_ms": round(measure_rejudging(folder, lists)),
    })


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="refit-bench-") as name:
        main(pathlib.Path(name))
