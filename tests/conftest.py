"""What holds for every test: when one may skip, how they run side by side, and the line that ends a run."""
import faulthandler
import os
import pathlib
import shlex
import sys

import pytest

from tests.places import TOP
from tests.postgresql import running_server

LONGEST_TEST_SECONDS = 900


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"no test may skip in CI, and this one needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def root():
    if not os.environ.get("REFIT_TEST_ISOLATED"):
        missing("root or sudo, and namespaces")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("REFIT_TEST_DATA"):
        missing("the real advisories in REFIT_TEST_DATA")
    return pathlib.Path(os.environ["REFIT_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def postgresql():
    with running_server() as server:
        yield server


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Agents' taps and firewall tables, and the tests' servers, have fixed names and addresses."""
    if os.environ.get("REFIT_TEST_ISOLATED"):
        for spec in specs:
            spec.python = shlex.join([str(TOP / "scripts/isolated"), sys.executable])


def pytest_configure(config):
    """The standard error from before a test's output is captured."""
    config.real_stderr = os.dup(2)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """In CI, a test that hangs ends its worker, and each thread says where it stood."""
    if os.environ.get("CI"):
        faulthandler.dump_traceback_later(LONGEST_TEST_SECONDS, exit=True, file=item.config.real_stderr)
    yield
    faulthandler.cancel_dump_traceback_later()


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats

    def tests(*outcomes):
        return {report.nodeid for outcome in outcomes for report in stats.get(outcome, [])}

    failed = tests("failed", "error")
    print(f"{len(tests('passed') - failed)} passed, {len(failed)} failed, {len(tests('skipped'))} skipped")
