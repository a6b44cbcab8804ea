"""The manual shows real output, and its links lead somewhere."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from extender.cli import main
from tests.harness.app import demo_client

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)

COMMANDS = dict(re.findall(r"(?m)^\$ \S*volume-extender (\w+ --demo[^|&\n]*)\n([^`]+)", MANUAL))
REQUESTS = dict(re.findall(r"(?m)^\$ curl .*/filter -d @(\S+) \| jq\n([^`]+)", MANUAL))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_commands_on_the_demo_print_what_is_shown(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert {command.split()[0] for command in COMMANDS} == {"explain", "capacity", "rebuild"}
    assert {command: CliRunner().invoke(main, command).output for command in COMMANDS} == COMMANDS


def test_requests_to_the_demo_are_answered_as_shown():
    assert REQUESTS
    for path, shown in REQUESTS.items():
        answer = demo_client().post("/filter", data=(ROOT / path).read_bytes())
        assert answer.json == json.loads(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
