"""Recorded runs as tests: traces, replay and the upgrade check."""

from sayso.replay.cases import pytest_cases

__all__ = ["pytest_cases"]
