import pathlib
import tempfile

import pytest

from tests.lab.hosts import Lab


@pytest.fixture(scope="session")
def lab(root):
    with tempfile.TemporaryDirectory(prefix="refit-lab-", dir="/var/tmp") as folder:
        yield Lab(pathlib.Path(folder))
