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
    """One test case per trace in the folder: `test_traces = pytest_cases("traces", sayso)`.

    A last case is skipped, and its reason names what the others leave open.
    """
    import pytest

    from sayso.replay import offline, report, suite, trace
    from sayso.replay.gaps import GapFinder

    files = suite.files_in(Path(folder))
    finder = GapFinder(app)
    replayed = set()

    def differences_in(file: Path) -> list[str]:
        verdict = asyncio.run(offline.replay(app, trace.load(file), ignore))
        finder.add(verdict)
        replayed.add(file)
        return [report.in_words(each) for each in report.reported(verdict.differences)]

    def skip_for_the_gaps() -> None:
        for file in set(files) - replayed:  # another process has had these cases
            differences_in(file)
        if gaps := finder.gaps().as_text():
            pytest.skip(gaps)

    @pytest.mark.parametrize("path", [*files, None], ids=[*(f.stem for f in files), "not checked"])
    def test(path: Path | None, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv(*offline.UNUSED_KEY)
        if path is None:
            skip_for_the_gaps()
        elif found := differences_in(path):
            pytest.fail("\n".join(found), pytrace=False)

    return test
