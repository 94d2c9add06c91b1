"""`sync` has every method of its async side, with that method's types."""

import subprocess
import sys

import pytest

from sayso import Client, Sayso
from tests.support.server import ROOT

PROGRAM = """
from sayso import Client

client = Client().sync
reveal_type(client.approve("apr_1", comment="Fine."))
reveal_type(next(client.list_runs()))
client.approve("apr_1", coment="Fine.")
"""


@pytest.mark.parametrize("cls", [Client, Sayso])
def test_every_method_has_a_blocking_form(cls):
    def public(owner):
        return {name for name in vars(owner) if not name.startswith("_")}

    assert public(type(cls(key="k").sync)) == public(cls) - {"sync"}


def test_a_type_checker_knows_the_blocking_forms():
    said = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            "--no-site-packages",
            "--cache-dir=/dev/null",
            "--follow-imports=silent",
            "-c",
            PROGRAM,
        ],
        cwd=ROOT / "service",
        capture_output=True,
        text=True,
    ).stdout
    assert "approvals.Approval" in said and "runs.Run" in said and '"coment"' in said, said
