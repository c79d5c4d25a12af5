"""Gives each fuzz target its seeds, and the inputs that once broke it."""
import subprocess

import pytest

from tests.fuzz.seeds import write_seeds
from tests.places import PROGRAMS, TOP


@pytest.mark.parametrize("target", sorted(path.stem for path in TOP.glob("tests/fuzz/targets/*.c")))
def test_what_the_fuzzer_found_stays_mended(target, tmp_path):
    write_seeds(target, tmp_path)
    inputs = [*tmp_path.iterdir(), *TOP.glob(f"tests/fuzz/found/{target}-*")]

    result = subprocess.run([PROGRAMS / f"replay-{target}", *inputs], capture_output=True, text=True, errors="replace")

    assert result.returncode == 0, result.stderr
