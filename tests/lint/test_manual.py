"""The manual's links lead somewhere, and its commands are ones that `refit` has."""
import functools
import re
import subprocess

import pytest

from tests.places import PROGRAMS, TOP

PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted((TOP / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in relative_links(page) if not resolves(link)]


@functools.cache
def options_by_command():
    manual = subprocess.run([PROGRAMS / "refit", "manual"], check=True, capture_output=True, text=True).stdout
    parts = re.split(r'^\.SS "?refit ([a-z0-9 ]*[a-z]).*\n', manual.replace("\\-", "-"), flags=re.MULTILINE)
    return {name: {"--json", "--help", *re.findall(r"--[a-z-]+", text)} for name, text in zip(parts[1::2], parts[2::2])}


def unknown_commands(page):
    """Of the examples: the lines that start with a prompt or are indented, up to a pipe, a comment or `--`."""
    def is_known(line):
        words = line.split()
        name = next((name for name in [" ".join(words[:2]), words[0]] if name in options_by_command()), None)
        return name and {word for word in words if word.startswith("--")} <= options_by_command()[name]

    lines = re.findall(r"^(?:\$ | {4,})refit (.*?)(?: -- | [|#&]|$)", page.read_text().replace("\\\n", ""), re.MULTILINE)
    return [line for line in lines if not is_known(line)]


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


@each_page
def test_every_example_uses_commands_and_options_that_exist(page):
    assert unknown_commands(page) == []


def test_the_index_lists_every_page():
    assert {page.name for page in (TOP / "docs").glob("*.md")} - set(relative_links(TOP / "docs/README.md")) == {"README.md"}


def test_a_broken_link_and_a_wrong_example_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A node's keys\n\n[good](#a-nodes-keys) [bad](page.md#keys) [gone](other.md)\n\n"
                    "    refit node list --json\n    refit node list --all\n    refit node paint\n")

    assert broken_links(page) == ["page.md#keys", "other.md"]
    assert unknown_commands(page) == ["node list --all", "node paint"]
