"""Runs each cmocka test in a process of its own, so that a leak or a crash is laid at the right door."""
import os
import subprocess

import pytest

from tests.places import PROGRAMS

BINARY = PROGRAMS / "unit-tests"
NAMES = subprocess.run([BINARY, "--list"], check=True, capture_output=True, text=True).stdout.split()


def run_test(name, **variables):
    result = subprocess.run([BINARY, name], capture_output=True, text=True, errors="replace", timeout=300,
                            env=os.environ | variables)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    run_test(name)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("store_")])
def test_unit_on_postgresql(name, postgresql):
    url = postgresql.create_database()
    run_test(name, REFIT_TEST_DATABASE=url)
    assert postgresql.query(url, "SELECT count(*) > 0 FROM pg_tables WHERE schemaname = 'public'") == "t"
