"""Builds `sayso-client` from the same files as `sayso`."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PLACE_IN_A_WHEEL = {"service/sayso": "sayso", "migrations": "sayso/migrations"}


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A source distribution has its own copy. In a checkout they are one folder up.
        here = Path(self.root)
        top = here if (here / "service").exists() else here.parent
        for source, place in _PLACE_IN_A_WHEEL.items():
            target = place if self.target_name == "wheel" else source
            build_data["force_include"][str(top / source)] = target
