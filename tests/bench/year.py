"""A year of a fleet's past, written into a stopped coordinator's database."""
import contextlib
import itertools
import sqlite3
import subprocess
import time

from tests.e2e.kernels import sign_again

HOUR_USEC, FORTNIGHT_HOURS, KERNELS = 3600 * 10**6, 14 * 24, 26


def database_of(coordinator):
    return coordinator.settings.get("database") or coordinator.state / "refit.db"


def run_sql(coordinator, statements):
    script = "BEGIN;\n" + "".join(f"{statement};\n" for statement in statements) + "COMMIT;\n"
    if "database" in coordinator.settings:
        subprocess.run(["psql", "--quiet", "--set=ON_ERROR_STOP=1", database_of(coordinator)],
                       input=script, text=True, check=True)
    else:
        with contextlib.closing(sqlite3.connect(database_of(coordinator))) as database:
            database.executescript(script)


def describe_fortnight(number, digest, began, sandboxes, teams):
    yield f"UPDATE kernels SET built_usec = {began}, published_usec = {began} WHERE digest = '{digest}'"
    shares = [min(hour / 24, 1, (FORTNIGHT_HOURS + 24 - hour) / 24) for hour in range(FORTNIGHT_HOURS + 25)]
    parts = teams or [None]

    for cohort, team in enumerate(parts, number * len(parts)):
        labels, tenant = (f'{{"team":"{team}"}}', f"(SELECT id FROM tenants WHERE name = '{team}')") if team else ("{}", "''")
        yield ("INSERT INTO cohorts (id, channel, labels, tenant, kernel, vmm, vmm_digest, initramfs, other_kernels) "
               f"VALUES ({cohort}, 'stable', '{labels}', {tenant}, '{digest}', '', '', '', '')")

        counts = (int(share * sandboxes / len(parts) * (0.5 + number / 60 + hour % 24 / 400))
                  for hour, share in enumerate(shares))
        yield "INSERT INTO samples VALUES " + ", ".join(
            f"({began + hour * HOUR_USEC}, {cohort}, {count})" for hour, count in enumerate(counts))


def give_a_year(fleet, sandboxes, teams=()):
    """A release every fortnight, rolled out within a day, to a fleet whose size changes by the hour. Each team is a tenant."""
    coordinator, kernels = fleet.coordinator, fleet.kernels
    versions = [f"6.1.{170 - KERNELS + number}" for number in range(KERNELS)]
    digests = [coordinator.json("kernel", "publish", sign_again(
        kernels.old.files(), kernels.key, fleet.folder / "past.bundle", version=version, release=version))["digest"]
        for version in versions]
    start = int(time.time() * 10**6) - (KERNELS * FORTNIGHT_HOURS + 48) * HOUR_USEC

    coordinator.kill()
    run_sql(coordinator, itertools.chain.from_iterable(
        describe_fortnight(number, digest, start + number * FORTNIGHT_HOURS * HOUR_USEC, sandboxes, teams)
        for number, digest in enumerate(digests)))
    coordinator.start()
