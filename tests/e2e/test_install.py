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
    units = [unit for unit in prefix.glob("lib/systemd/system/*.service") if unit.stem != "refit-vms"]
    assert len(units) == 4
    for unit in units:
        program = prefix / re.search(r"^ExecStart=/opt/refit/(\S+)", unit.read_text(), re.MULTILINE)[1]
        assert "Usage:" in subprocess.run([program, "--help"], check=True, capture_output=True, text=True).stdout
        assert program.resolve().parent == prefix / "libexec/refit"


def test_each_program_is_installed_and_is_in_one_package(prefix):
    built = re.findall(r"^\$\(BUILD\)/bin/(refit[\w-]*): \$\(call program_in", (TOP / "Makefile").read_text(), re.MULTILINE)
    packaged = [name for listing in TOP.glob("debian/*.install")
                for name in re.findall(r"^usr/libexec/refit/(\S+)", listing.read_text(), re.MULTILINE)]

    assert {"refit-root", "refit-broker"} <= set(built)
    assert sorted([*built, "refit-criu"]) == sorted(path.name for path in prefix.glob("libexec/refit/*")) == sorted(packaged)


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbols(path, which):
    return set(output("nm", "--dynamic", "--just-symbols", "--without-symbol-versions", which, path).split())


def linked_libraries(program):
    """The paths of those that it names itself, by name."""
    paths = dict(re.findall(r"(\S+) => (\S+)", output("ldd", program)))
    needed = re.findall(r"\(NEEDED\).*\[(lib.+)\]", output("readelf", "--dynamic", program))
    return {re.match(r"lib([^.]+)", name)[1]: paths[name] for name in needed}


@pytest.mark.parametrize("name", ["refit", "refit-coordinator", "refit-edge", "refit-agent", "refit-root", "refit-gateway",
                                  "refit-broker"])
def test_a_program_calls_every_library_that_it_links(prefix, name):
    program = prefix / "libexec/refit" / name
    libraries, called = linked_libraries(program), symbols(program, "--undefined-only")

    assert "c" in libraries
    assert [library for library, path in libraries.items() if not called & symbols(path, "--defined-only")] == []


@pytest.mark.parametrize("name, expected", [
    ("refit-root", {"nftables", "seccomp"}),
    ("refit-gateway", {"cares", "idn2", "jansson", "protobuf-c", "seccomp", "sodium"}),
    ("refit-broker", {"curl-gnutls", "gnutls", "idn2", "jansson", "protobuf-c", "seccomp", "sodium", "yajl", "z"}),
])
def test_the_root_half_and_the_gateway_link_only_their_own_few_libraries(prefix, name, expected):
    assert linked_libraries(prefix / "libexec/refit" / name).keys() - {"c", "m"} == expected


def test_the_packages_have_the_programs_version(prefix):
    version = re.match(r"refit \((\S+)\)", (TOP / "debian/changelog").read_text())[1]
    assert version in subprocess.run([prefix / "sbin/refit-agent", "--version"], capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("name, source", [("agent", "node-agent/agent/config.c"), ("coordinator", "coordinator/config.c"),
                                          ("edge", "edge/core/config.c")])
def test_the_commented_configuration_names_every_key_and_no_other(prefix, name, source):
    text = (prefix / f"share/refit/config/{name}.yaml").read_text()
    keys = set(re.findall(r'\{"(\w+)", FIELD_', (TOP / source).read_text()))
    keys |= set(re.findall(r'"(preview_\w+)", FIELD_', (TOP / "lib/edge/preview-settings.h").read_text() * (name != "agent")))
    assert set(yaml.safe_load(re.sub(r"^#(?=\w|  )", "", text, flags=re.MULTILINE))) <= keys
    assert [key for key in keys if key not in text] == []
