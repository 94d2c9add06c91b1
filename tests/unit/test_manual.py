"""The manual agrees with the code, and its links lead somewhere."""

import inspect
import re

import click
import pytest

import sayso
from sayso.client.api import EnqueueOptions
from sayso.domain.rules.expressions import VARIABLES
from sayso.settings import Settings
from sayso.worker.openai_agents.options import RunOptions
from tests.support import command_reference
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def reference(name):
    return (ROOT / f"docs/reference/{name}.md").read_text()


def public(owner):
    return {name for name in vars(owner) if not name.startswith("_")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    paths = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")]
    assert [path for path in paths if f"({path})" not in readme] == []


def test_every_setting_is_listed_with_its_default_and_no_other_is_named():
    listed = dict(re.findall(r"^\| `(SAYSO_\w+)` \|(.*?)\|", reference("settings"), re.MULTILINE))
    defaults = {
        f"SAYSO_{name.upper()}": getattr(Settings(), name) for name in Settings.__struct_fields__
    }
    assert listed.keys() == defaults.keys() | {"SAYSO_URL", "SAYSO_KEY"}
    for name, default in defaults.items():
        if isinstance(default, int | float):
            assert listed[name].strip() == str(default)
    texts = MANUAL + "".join(file.read_text() for file in ROOT.glob("deploy/*.*"))
    named = set(re.findall(r"SAYSO_[A-Z_]+", texts))
    assert named - listed.keys() == {"SAYSO_WORKER_KEY"}  # compose.yaml's own


def test_the_reference_of_commands_is_current_and_explains_every_option():
    assert reference("commands") == command_reference.text(), "run: make commands"
    unexplained = [
        (context.command_path, option.name)
        for command, context in command_reference.commands()
        for option in command.params
        if isinstance(option, click.Option) and not option.help
    ]
    assert unexplained == []


def test_every_command_in_the_manual_exists_with_its_options():
    known = {context.command_path: command for command, context in command_reference.commands()}
    for line in re.findall(r"(?:^|`|\$\()(sayso [a-z][^`#\n]*)", MANUAL, re.MULTILINE):
        words = line.split()
        command = known[" ".join(words[:2])]
        if isinstance(command, click.Group) and words[2:]:
            command = known[" ".join(words[:3])]
        options = {name for each in command.params for name in each.opts}
        assert set(re.findall(r"--[\w-]+", line)) <= options, line


def test_every_field_and_variable_of_a_rule_is_listed_and_no_other():
    cells = re.findall(r"^\| (`.*?) \|", reference("rules"), re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(cells)))
    assert listed == {*sayso.Rule.__struct_fields__, *VARIABLES}


def test_the_librarys_reference_names_all_that_it_exports_and_takes():
    page = reference("library")
    quoted = set(re.findall(r"`(\w+)=?`", page))
    register = inspect.signature(sayso.Sayso.register).parameters.keys() - {"self"}
    options = RunOptions.__optional_keys__ | EnqueueOptions.__optional_keys__
    assert (public(sayso.Client) | register | options) - quoted == set()
    assert [name for name in public(sayso.Sayso) if f"sayso.{name}" not in page] == []
    assert [name for name in sayso.__all__ if name not in page] == []


def test_every_method_that_the_manual_calls_exists():
    called = set(re.findall(r"\b(sayso|client)\.(?:sync\.)?(\w+)\(", MANUAL))
    known = {"sayso": public(sayso.Sayso) | {*sayso.__all__}, "client": public(sayso.Client)}
    assert [(owner, name) for owner, name in called if name not in known[owner]] == []
