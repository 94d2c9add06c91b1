"""Prints docs/reference/commands.md from the commands' own help."""

import inspect

import click

from sayso.cli import main

INTRODUCTION = """# Commands

Commands that talk to a server read `SAYSO_URL` and `SAYSO_KEY`. Each shows this text with `--help`.
"""


def _section(command, context):
    path = context.command_path
    lines = [f"{'#' * min(len(path.split()), 3)} {path}", ""]
    if arguments := [each for each in command.params if isinstance(each, click.Argument)]:
        usage = " ".join(each.make_metavar(context) for each in arguments)
        lines += [f"`{path} {usage}`", ""]
    lines += [inspect.cleandoc(command.help), ""]
    if options := [each for each in command.params if isinstance(each, click.Option)]:
        for name, meaning in (each.get_help_record(context) for each in options):
            lines.append(f"- `{name}`: {' '.join(meaning.split())}")
        lines.append("")
    return "\n".join(lines)


def commands(group=main, parent=None):
    """Each command and group, with a context that knows its path."""
    parent = parent or click.Context(group, info_name="sayso")
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        context = click.Context(command, parent=parent, info_name=name)
        yield command, context
        if isinstance(command, click.Group):
            yield from commands(command, context)


def text():
    return "\n".join([INTRODUCTION, *(_section(*each) for each in commands())])


if __name__ == "__main__":
    print(text(), end="")
