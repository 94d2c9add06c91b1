"""Options that several commands take, and the command classes that check them."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from msgspec import UNSET, UnsetType

limit_option = click.option(
    "--limit", type=click.IntRange(1), default=100, show_default=True, help="Rows at most."
)
since_option = click.option(
    "--since", metavar="TIME", help="A date (UTC), or a time such as 2026-01-15T09:30Z."
)
until_option = click.option("--until", metavar="TIME", help="Only before this date or time.")
tenant_option = click.option("--tenant", metavar="NAME", help="Of this tenant.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def _as_metadata(
    _context: click.Context, _option: object, pairs: tuple[str, ...]
) -> dict[str, str]:
    metadata = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or key.strip() in metadata:
            raise click.BadParameter("write KEY=VALUE, once for each key.")
        metadata[key.strip()] = value.strip()
    return metadata


def metadata_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--metadata", metavar="KEY=VALUE", multiple=True, callback=_as_metadata, help=help
    )


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """The filters by which both runs and calls are found."""
    options = [
        tenant_option,
        click.option("--session", "session_id", help="Only in this session."),
        click.option("--requested-by", metavar="NAME", help="Only for this requester."),
        since_option,
        until_option,
        metadata_option("Only with this in the run's metadata. Repeatable."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def limit_changes(noun: str, given: tuple[str, ...], to_all: bool) -> list[str] | UnsetType | None:
    """What `--agent NAME` and `--all-agents`, or the same for tenants, do to a limit."""
    if given and to_all:
        raise click.UsageError(f"Give --{noun} or --all-{noun}s, not both.")
    return None if to_all else [each.strip() for each in given] or UNSET


class Amount(click.FloatRange):
    """No limit holds back "nan", which Python reads as a number."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


class Command(click.Command):
    """Refuses an option that is given twice. Click would keep only its last value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one_value = isinstance(option, click.Option) and not (
                option.multiple or option.is_flag
            )
            if takes_one_value and given.count(option) > 1:
                raise click.UsageError(f"Give {option.opts[0]} once: it takes one value.", ctx)
        return super().parse_args(ctx, args)


class Group(click.Group):
    command_class = Command


def choice(literal: Any, *more: str) -> click.Choice[str]:
    return click.Choice([*get_args(literal), *more], case_sensitive=False)


app_option = click.option(
    "--app", metavar="MODULE:ATTR", required=True, help="The Sayso object that has the agents."
)
folder_argument = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))


def redaction_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command these three as one value, `redaction`."""

    @click.option("--redact", metavar="REGEX", multiple=True, help="Also redact this text.")
    @click.option(
        "--redact-field", metavar="NAME", multiple=True, help="Also redact this field's values."
    )
    @click.option("--keep-field", metavar="NAME", multiple=True, help="Do not redact this field.")
    @functools.wraps(command)
    def with_redaction(
        redact: tuple[str, ...],
        redact_field: tuple[str, ...],
        keep_field: tuple[str, ...],
        **options: Any,
    ) -> Any:
        from sayso.replay.suite import Redaction

        try:
            given = Redaction(redact=redact, redact_field=redact_field, keep_field=keep_field)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--redact") from None
        return command(redaction=given, **options)

    return with_redaction
