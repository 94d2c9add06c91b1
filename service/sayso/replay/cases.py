"""Traces as pytest cases."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayso.worker.openai_agents.sayso import Sayso


def pytest_cases(
    folder: str | Path, app: "Sayso", *, ignore: Sequence[str] = ()
) -> Callable[..., None]:
    """One test case per trace in the folder: `test_traces = pytest_cases("traces", sayso)`."""
    import pytest

    from sayso.replay import offline, report, trace

    @pytest.mark.parametrize("path", trace.files_in(Path(folder)), ids=lambda path: path.stem)
    def test(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv(*offline.UNUSED_KEY)
        if found := asyncio.run(offline.replay(app, trace.load(path), ignore)).differences:
            pytest.fail("\n".join(map(report.in_words, report.reported(found))), pytrace=False)

    return test
