"""Printing for a terminal. Text from outside stays text."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from sayso.text import visible


def say(text: str) -> None:
    click.echo(visible(text, keep="\n"))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """The first column is an id, and is never broken across lines."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for number, heading in enumerate(headings):
        grid.add_column(heading, no_wrap=number == 0, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(visible("" if cell is None else str(cell))) for cell in row))
    if grid.row_count:
        Console(width=None if sys.stdout.isatty() else 10_000).print(grid)
    else:
        click.echo(empty)


def facts(**values: object) -> None:
    """Continuation lines are indented, so a value cannot pass for another field."""
    for name, value in values.items():
        if value not in (None, "", [], {}):
            text = (
                value
                if isinstance(value, str)
                else json.dumps(value, indent=2, ensure_ascii=False, default=str)
            )
            say(f"{name.replace('_', ' '):<14}" + text.replace("\n", "\n" + " " * 14))


def when(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ") if moment else None


def progress(items: list[Any], doing: str) -> Any:
    return track(
        items, doing, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )


@contextmanager
def whole_file(name: str) -> Iterator[BinaryIO]:
    """It takes the place of an earlier file only once it is complete. "-" is standard output."""
    if name == "-":
        yield sys.stdout.buffer
        return
    draft = Path(f"{name}.partial")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(name)
    finally:
        draft.unlink(missing_ok=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))
