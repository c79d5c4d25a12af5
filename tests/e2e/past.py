"""Forty days of an invented fleet, written into a coordinator's database, and the figures worked out for it on paper.

Team a has six sandboxes and team b has four. They start on kernel A on day 0, and all stop on day 40. Linux 6.6.30 is
published on day 18.5, and nobody runs it.

    kernel  released  built  published  team a moves  team b moves
    B       4         5      6          7             8, back to A on 9, three on 10, one on a silent node on 12
    C       20        21     21.5       22            23

    CVE  first fix  in  disclosed  100%  latency  backport, building, waiting, rolling  deadline
    1    2          B   3          12    10       2, 2, 1, 5                            6, missed
    2    4          B   15         12    8        0, 2, 1, 5                            24
    3    18         C   19         23    5        2, 1.5, 0.5, 1                        28
    4    -10        B   -9         12    older than the fleet                           9, missed
    5    unknown    B   5          12    unknown                                        14
    6    none           30         open until the last sandbox stops                    39, missed
    7    none           30         dismissed by a person

Exposure in sandbox-days: on A, 6*7 + 4*8 + 4*1 + 1*2 = 80; on B from day 18, 6*4 + 4*5 = 44; on C from day 30, 100.
"""
import contextlib
import datetime
import json
import sqlite3

from tests.e2e.kernels import sign_again
from tests.e2e.records import FULL_CONTROL, Repository

DAY = 86400
START = datetime.datetime(2025, 1, 1, tzinfo=datetime.timezone.utc)
HOSTILE = '=1+1 <img src=x onerror="document.title=1"> & <script>alert(1)</script>'

FIGURES = {
    "latency": {"sample": 3, "median_seconds": 8 * DAY, "p95_seconds": 10 * DAY, "worst_seconds": 10 * DAY},
    "mean_stage_seconds": {"backport": 4 * DAY / 3, "building": 5.5 * DAY / 3, "waiting": 2.5 * DAY / 3,
                           "rolling": 11 * DAY / 3},
    "closed": 5, "older_than_fleet": 1, "undated": 1, "dismissed": 1, "vacated": 1, "open": 0, "overdue": 0,
    "before_disclosure": {"count": 1, "of": 4, "percent": 25},
    "within_deadline": {"count": 3, "of": 6, "percent": 50},
    "exposure": {"sandboxes": 0, "of": 0, "sandbox_hours": 224 * 24},
}

KERNELS = {"A": ("6.1.100", -5, -4), "B": ("6.1.102", 5, 6), "C": ("6.1.104", 21, 21.5), "D": ("6.6.30", 18, 18.5)}
RELEASES = {"5.15.2": -900, "6.13": 30, "6.6.10": -10, "6.1.100": -6, "6.6.20": 2, "6.1.102": 4, "6.6.30": 18, "6.1.104": 20}
CVES = [("5.15.2 6.1.102 6.6.20 6.13", 3), ("6.1.102", 15), ("6.1.104 6.6.30", 19), ("6.1.102 6.6.10", -9), ("6.1.101", 5),
        ("0", 30), ("0", 30)]

# By team, and kernel. "A B" runs A, and was ordered to B.
COUNTS = {
    ("a", "A"): {0: 6, 7: 0}, ("a", "B"): {7: 6, 22: 0}, ("a", "C"): {22: 6, 40: 0},
    ("b", "A"): {0: 4, 8: 0, 9: 4, 10: 0}, ("b", "A B"): {10: 1, 12: 0},
    ("b", "B"): {8: 4, 9: 0, 10: 3, 12: 4, 23: 0}, ("b", "C"): {23: 4, 40: 0},
}


def day(number):
    return (START + datetime.timedelta(days=number)).strftime("%Y-%m-%dT%H:%M:%SZ")


def usec(number):
    return int((START.timestamp() + number * DAY) * 1e6)


def add_feeds(coordinator, folder):
    records = Repository(folder / "records")
    for number, (fixes, disclosed) in enumerate(CVES, 1):
        records.add(f"CVE-2025-100{number}", " ".join(f"5.15:{fix}" for fix in fixes.split()),
                    datePublished=day(disclosed), title=HOSTILE if number == 6 else f"fork: mend bug {number}",
                    **{"cvss": FULL_CONTROL, "description": "use-after-free"} if number == 1 else {})
    (folder / "dates.csv").write_text("".join(f"{version},{day(when)}\n" for version, when in RELEASES.items()))

    coordinator.refit("feed", "add", "cna", records)
    coordinator.refit("feed", "add", "releases", folder / "dates.csv", "--kind", "dates")


def write_history(coordinator, bundles):
    with contextlib.closing(sqlite3.connect(coordinator.state / "refit.db")) as database, database:
        for name, (_, built, published) in KERNELS.items():
            database.execute("UPDATE kernels SET built_usec = ?, published_usec = ?, source_released_usec = 0 "
                             "WHERE digest = ?", (usec(built), usec(published), bundles[name].digest))

        for cohort, ((team, names), counts) in enumerate(COUNTS.items()):
            running, *ordered = (bundles[name].digest for name in names.split())
            database.execute("INSERT INTO cohorts (id, channel, labels, kernel, vmm, vmm_digest, initramfs, other_kernels) "
                             "VALUES (?, 'stable', ?, ?, '', '', '', ?)",
                             (cohort, json.dumps({"team": team}), running, " ".join(ordered)))
            database.executemany("INSERT INTO samples VALUES (?, ?, ?)",
                                 [(usec(when), cohort, count) for when, count in counts.items()])


def give_past(coordinator, kernels, folder):
    """Returns the bundles. The stable channel is on C."""
    bundles = {name: sign_again(kernels.old.files(), kernels.key, folder / f"{name}.bundle", version=version, release=version)
               for name, (version, _, _) in KERNELS.items()}
    for name in "CABD":
        coordinator.refit("kernel", "publish", bundles[name])
    add_feeds(coordinator, folder)
    coordinator.call("POST", "/v1/cves/CVE-2025-1007/decisions", {"verdict": "not-built", "reason": "it needs a modem"})

    coordinator.kill()
    write_history(coordinator, bundles)
    coordinator.configure(reporting_labels=["team"], deadlines={"routine": "9d", "escalation": "72h"})
    coordinator.start()
    return bundles
