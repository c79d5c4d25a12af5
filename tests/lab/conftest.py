import os
import pathlib
import tempfile

import pytest

from tests.e2e.conftest import browser, debian, folder, image, kernels, own_mixed  # noqa: F401
from tests.lab.hosts import Lab


@pytest.fixture(scope="session")
def lab(root):
    with tempfile.TemporaryDirectory(prefix="refit-lab-", dir="/var/tmp") as name:
        yield Lab(pathlib.Path(name))


@pytest.fixture(scope="session")
def readers():
    """The folder that scripts/readers-lab has filled."""
    return pathlib.Path(os.environ["REFIT_TEST_READERS"])
