"""What every program owes its user: help, and errors that name the place and the cause."""
import re
import subprocess

import pytest

from tests.e2e.harness import free_port, refit, run


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", refit("--help").stdout, re.MULTILINE)

    assert {"kernel build", "triage", "sandbox exec"} <= set(commands)
    for command in commands:
        text = refit(*command.split(), "--help").stdout
        assert "--json" in text and f"refit {command}" in text.partition("Example")[2], command


def test_the_manual_page_is_well_formed_and_has_every_command():
    def mandoc(*arguments):
        return subprocess.run(["mandoc", *arguments], input=refit("manual").stdout, capture_output=True, text=True).stdout

    text = " ".join(re.sub(".\x08", "", mandoc("-Tascii")).split())

    assert mandoc("-Tlint", "-Wwarning") == ""
    assert all(f"refit {command}" in text for command in re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", refit("--help").stdout, re.M))


@pytest.mark.parametrize("line, offered", [
    ("refit lat", ["latency"]), ("refit rollout r", ["resume", "rollback"]), ("refit latency --cs", ["--csv"]),
    ("refit sandbox create one --me", ["--memory"]),
])
def test_bash_completes_commands_and_options(line, offered):
    script = refit("completion").stdout + """
        COMP_WORDS=($1) && COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p refit | grep -o '_refit[a-z_]*') && echo "${COMPREPLY[@]}" """

    assert sorted(subprocess.check_output(["bash", "-c", script, "-", line], text=True).split()) == offered


@pytest.mark.parametrize("arguments, words", [
    ("kernal list", "kernal"), ("kernel lsit", "lsit"), ("status --verbose", "--verbose"), ("status x", "only opt"),
    ("sandbox show", "sandbox show"), ("kernel inspect absent.bundle", "absent.bundle"), ("status", "REFIT_TOKEN"),
])
def test_bad_usage_exits_2(arguments, words):
    result = refit(*arguments.split(), status=2)

    assert words in result.stderr and result.stdout == ""


def test_an_absent_coordinator_is_a_failure_that_names_it(coordinator):
    url = f"https://127.0.0.1:{free_port()}"

    assert url in refit("status", env={"REFIT_URL": url, "REFIT_TOKEN": coordinator.token}, status=1).stderr


def test_a_config_file_finds_the_coordinator(coordinator, folder):
    (folder / "config.yaml").write_text(f"url: {coordinator.url}\r\ntoken: {coordinator.token}\r\n", encoding="utf-16")

    assert "0" in refit("status", env={"REFIT_CONFIG": str(folder / "config.yaml")}).stdout


AGENT = "coordinator: https://127.0.0.1:1\ntrusted_keys: [{key}]\n"


@pytest.mark.parametrize("program, text, place, words", [
    ("refit-coordinator", "api_listen: 7440\n", ":1", "api_listen"),
    ("refit-coordinator", "# note\nlisten: 127.0.0.1:1\n", ":2", "listen"),
    ("refit-coordinator", "trusted_keys: [absent.pub]\n", "", "absent.pub"),
    ("refit-agent", "coordinator: https://127.0.0.1:1\n", "", "trusted_keys"),
    ("refit-agent", AGENT.replace("https", "http"), ":1", "https"),
    ("refit-agent", AGENT + "accelerator: tcg\n", ":3", "emulation"),
    ("refit-agent", AGENT + "memory: 4096\n", ":3", "unit"),
    ("refit-agent", AGENT + "user: root\n", ":3", "root"),
])
def test_a_bad_config_names_its_line_and_makes_nothing(folder, kernels, program, text, place, words):
    (folder / "bad.yaml").write_text(text.format(key=kernels.public_key) + "state: state\n")

    result = run(program, "--config", folder / "bad.yaml", status=2)

    assert "bad.yaml" + place in result.stderr and words in result.stderr
    assert not (folder / "state").exists()
