"""`make install`, and the commented configurations. The packages themselves are tested in the lab."""
import re
import subprocess

import pytest
import yaml

from tests.places import TOP


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    staged = tmp_path_factory.mktemp("staged with space")
    subprocess.run(["make", "-C", TOP, "install", "PREFIX=/opt/refit", f"DESTDIR={staged}"], check=True, capture_output=True)
    assert [path.name for path in staged.glob("*/*")] == ["refit"]
    return staged / "opt/refit"


def test_each_unit_starts_a_program_under_the_prefix(prefix):
    units = list(prefix.glob("lib/systemd/system/*.service"))
    assert len(units) == 3
    for unit in units:
        program = prefix / re.search(r"^ExecStart=/opt/refit/(\S+)", unit.read_text(), re.MULTILINE)[1]
        assert "Usage:" in subprocess.run([program, "--help"], check=True, capture_output=True, text=True).stdout
        assert all((program.resolve().parent / f"refit-{name}").is_file() for name in ("root", "gateway", "broker", "init", "drill"))


def test_the_packages_have_the_programs_version(prefix):
    version = re.match(r"refit \((\S+)\)", (TOP / "debian/changelog").read_text())[1]
    assert version in subprocess.run([prefix / "sbin/refit-agent", "--version"], capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("name, source", [("agent", "node-agent/agent/config.c"), ("coordinator", "coordinator/config.c")])
def test_the_commented_configuration_names_every_key_and_no_other(prefix, name, source):
    text = (prefix / f"share/refit/config/{name}.yaml").read_text()
    keys = set(re.findall(r'\{"(\w+)", FIELD_', (TOP / source).read_text()))
    assert set(yaml.safe_load(re.sub(r"^#(?=\w|  )", "", text, flags=re.MULTILINE))) <= keys
    assert [key for key in keys if key not in text] == []
