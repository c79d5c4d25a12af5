"""Runs each cmocka test in a process of its own, so that a leak or a crash is laid at the right door."""
import subprocess

import pytest

from tests.places import PROGRAMS

BINARY = PROGRAMS / "unit-tests"
NAMES = subprocess.run([BINARY, "--list"], check=True, capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("name", NAMES)
def test_unit(name):
    result = subprocess.run([BINARY, name], capture_output=True, text=True, errors="replace", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
