"""The docs' diagram and map of the promises agree with the code."""

import re
import subprocess
import sys

from sayso.domain.runs import transitions
from tests.support.server import ROOT

PACKAGE = ROOT / "service" / "sayso"


def test_the_diagram_shows_every_transition_and_no_other():
    drawn = re.findall(
        r"^ +(\S+) --> (\w+): (.*)$", (ROOT / "docs/reference/failures.md").read_text(), re.M
    )
    table = [
        (source, each.target, each.when)
        for each in vars(transitions).values()
        if type(each) is transitions.Transition
        for source in each.sources or ["[*]"]
    ]
    assert sorted(drawn) == sorted(table)


def test_no_statement_selects_every_column():
    sources = {path.name: path.read_text() for path in PACKAGE.rglob("*.py")}
    assert [
        name for name, text in sources.items() if re.search(r"(SELECT|RETURNING) (\w+\.)?\*", text)
    ] == []


def test_the_map_of_the_promises_names_what_exists():
    links = re.findall(r"\[`(\w+)`\]\(\.\./(\S+?)\)", (ROOT / "docs/developing.md").read_text())
    assert len(links) >= 15
    assert [name for name, path in links if name not in (ROOT / path).read_text()] == []


def test_the_command_and_the_server_start_without_the_sdk():
    program = "import sys, sayso.cli, sayso.server.serve; sys.exit('agents' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
