"""Runs E2B's own test suites, unmodified, against a real fleet. Arguments pick files by words in their paths."""
import fnmatch
import json
import pathlib
import re
import subprocess
import sys
from xml.etree import ElementTree

from tests.bench.results import report
from tests.e2b.world import checkout, e2b_fleet, sdk_python
from tests.places import TOP

LOGS = TOP / "build/e2b"
LEFT_OUT = [[cell.strip() for cell in line.split("|")]
            for line in pathlib.Path(__file__).with_name("left-out.txt").read_text().splitlines() if line and line[0] != "#"]


def choose(suite, package, pattern):
    """The files to run, and the names in them to leave out."""
    files = sorted(str(path.relative_to(package)) for path in package.glob(pattern))
    rules = [(path, name) for each, path, name, _ in LEFT_OUT if each == suite]
    assert all(fnmatch.filter(files, path) for path, _ in rules), "a line of left-out.txt matches no file"

    whole = {file for path, name in rules if name == "." for file in fnmatch.filter(files, path)}
    wanted = [file for file in files if file not in whole and any(word in file for word in sys.argv[1:] or [""])]
    return wanted, [name for _, name in rules if name != "."]


def run_js(package, files, names, variables, workers, label):
    results = LOGS / f"js-{label}.json"
    with open(results.with_suffix(".log"), "w") as log:
        subprocess.run(["node_modules/.bin/vitest", "run", "--project=unit", "--project=connectionConfig",
                        f"--maxWorkers={workers}",
                        "--reporter=verbose", "--reporter=json", f"--outputFile={results}",
                        f"--testNamePattern=^(?!.*({'|'.join(map(re.escape, names))}))".replace("\\ ", " "), *files],
                       cwd=package, env=variables, stdout=log, stderr=log)

    outcomes = {}
    for file in json.loads(results.read_text())["testResults"]:
        path = pathlib.Path(file["name"]).relative_to(package)
        tests = file["assertionResults"] or [{"fullName": "(the file did not load)", "status": "failed"}]
        outcomes |= {f"{path}: {number} {test['fullName']}": test["status"] == "passed" for number, test in enumerate(tests)
                     if test["status"] in ("passed", "failed")}
    return outcomes


def run_python(package, files, names, variables, workers, label):
    results = LOGS / f"python-{label}.xml"
    with open(results.with_suffix(".log"), "w") as log:
        subprocess.run([sdk_python(), "-m", "pytest", "--verbose", "--tb=short", f"--numprocesses={workers}",
                        f"--junitxml={results}",
                        "-k", f"not ({' or '.join(names)})", *files], cwd=package, env=variables, stdout=log, stderr=log)
    return {f"{test.get('classname')}: {test.get('name')}": test.find("failure") is None and test.find("error") is None
            for test in ElementTree.parse(results).iter("testcase") if test.find("skipped") is None}


SUITES = {"js": (run_js, "tests/**/*.test.ts"), "python": (run_python, "tests/**/test_*.py")}


def run_suite(suite, variables, label):
    """Whether each test passed. One that skipped itself is not counted.

    Files run two at a time. Those that save a whole disk run alone, since that takes most of a test's time."""
    run, pattern = SUITES[suite]
    package = checkout() / f"packages/{suite}-sdk"
    files, names = choose(suite, package, pattern)
    slow = [file for file in files if re.search("snapshot.api", file)]

    outcomes = {}
    for workers, part in (2, [file for file in files if file not in slow]), (1, slow):
        if part:
            outcomes |= run(package, part, names, variables, workers, f"{label}-{workers}")
    return outcomes


def main():
    LOGS.mkdir(parents=True, exist_ok=True)
    with e2b_fleet() as fleet:
        outcomes = {suite: run_suite(suite, fleet.variables, "fleet") for suite in SUITES}
        assert fleet.edges[0].process.poll() is None, fleet.edges[0].log()

        # Many test only the SDK itself. Those are the ones that pass with no edge.
        fleet.edges[0].kill()
        alone = {suite: run_suite(suite, fleet.variables, "alone") for suite in SUITES}

    rows, figures = [["", "Passed", "Of", "Passed, of those that need a fleet", "Of"]], {}
    for name, tests in outcomes.items():
        live = [passed for test, passed in tests.items() if not alone[name].get(test)]
        rows.append([name, sum(tests.values()), len(tests), sum(live), len(live)])
        figures |= dict(zip([f"{name}_passed", f"{name}_total", f"{name}_live_passed", f"{name}_live_total"], rows[-1][1:]))
        print(*(f"failed: {test}" for test, passed in tests.items() if not passed), sep="\n")

    report("e2b", rows, figures)
    sys.exit(any(sum(tests.values()) < 0.95 * len(tests) for tests in outcomes.values()))


if __name__ == "__main__":
    main()
