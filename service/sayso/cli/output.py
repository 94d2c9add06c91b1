"""Printing for a terminal. Text from outside stays text."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

import click
import msgspec
from tabulate import tabulate

from sayso.text import visible

T = TypeVar("T")


def say(text: str) -> None:
    click.echo(visible(text, keep="\n"))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """The first column is an id, and is never broken across lines."""
    cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
    if not cells:
        click.echo(empty)
        return
    widths = None
    if sys.stdout.isatty():
        widths = [None, *[max(shutil.get_terminal_size().columns // 3, 30)] * (len(headings) - 1)]
    click.echo(tabulate(cells, headings, "plain", disable_numparse=True, maxcolwidths=widths))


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


def progress(items: list[T], doing: str) -> Iterator[T]:
    with click.progressbar(
        items, label=doing, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        yield from bar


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
