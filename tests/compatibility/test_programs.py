"""A program written against the release keeps working."""

import subprocess
import sys
from pathlib import Path

from tests.compatibility.stored import Stored

HERE = Path(__file__).parent


def broken_promises(released, today):
    """Facts that are gone, and demands that are new on something that the release had."""
    gone = {fact for fact in released - today if not fact.startswith("demand: ")}
    places = {
        fact.removeprefix("demand: ").split(" needs ")[0].split(" may be ")[0] for fact in released
    }
    demanded = {
        fact
        for fact in today - released
        if fact.startswith("demand: ")
        if fact.removeprefix("demand: ").split(" needs ")[0].split(" may be ")[0] in places
    }
    return sorted(gone | demanded)


def test_every_released_route_field_name_argument_flag_and_setting_still_exists():
    released = set(Stored.load("0bb6569", encrypted=False).surface)
    today = set(
        subprocess.check_output([sys.executable, HERE / "surface.py"], text=True).splitlines()
    )
    never_in_a_doc = ("/queue", "/find")
    released = {fact for fact in released if not any(path in fact for path in never_in_a_doc)}
    assert broken_promises(released, today) == []

    samples = {
        "route post /v1/claims",
        "get /v1/runs/{run_id} 200.approvals[].digest",
        "sayso.Sayso.run takes session_id",
        "command sayso runs resolve takes --as-of",
        "setting SAYSO_LEASE_SECONDS",
    }
    assert broken_promises(released, today - samples) == sorted(samples)
    new_status = "demand: get /v1/runs/{run_id} 200.status may be 'queued'"
    assert broken_promises(released, today | {new_status}) == [new_status]
