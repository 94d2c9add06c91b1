"""A folder of traces: the names of its files, and how they are redacted."""

import re
from pathlib import Path
from typing import Self

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from sayso.errors import SaysoError
from sayso.replay.trace import Decided, Trace

SHARED_OPTIONS = "redaction.yaml"
# For patterns that spell out what they hide. Git is told to ignore it.
PRIVATE_OPTIONS = "redaction.local.yaml"
_MOST_EVENTS_IN_A_NAME = 3
_LONGEST_NAME = 90


class Redaction(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Its fields are named after the command's options."""

    redact: tuple[str, ...] = ()
    redact_field: tuple[str, ...] = ()
    keep_field: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for pattern in self.redact:
            try:
                if re.search(pattern, ""):
                    raise ValueError(f"{pattern!r} must not match empty text")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None

    def __or__(self, newer: Self) -> "Redaction":
        """Where the two disagree about a field, the newer one counts."""
        redacted, kept = _folded(newer.redact_field), _folded(newer.keep_field)
        return Redaction(
            redact=tuple(sorted({*self.redact, *newer.redact})),
            redact_field=tuple(sorted((_folded(self.redact_field) - kept) | redacted)),
            keep_field=tuple(sorted((_folded(self.keep_field) - redacted) | kept)),
        )


def _folded(names: tuple[str, ...]) -> set[str]:
    return {name.strip().lower() for name in names}


def saved_redaction(path: Path) -> Redaction:
    """`path` is the folder, or a trace in it."""
    folder = path.parent if path.is_file() else path
    found = Redaction()
    for file in (folder / SHARED_OPTIONS, folder / PRIVATE_OPTIONS):
        if file.exists():
            try:
                found |= msgspec.convert(yaml.safe_load(file.read_bytes()) or {}, Redaction)
            except (yaml.YAMLError, msgspec.ValidationError) as error:
                raise SaysoError(f"{file} cannot be read: {error}") from None
    return found


def _spells_it_out(pattern: str) -> bool:
    text = re.sub(r"\\([^\w])", r"\1", pattern.replace(r"\b", ""))
    return re.search(pattern, text) is not None


def save_redaction(path: Path, redaction: Redaction) -> None:
    folder = path.parent if path.is_file() else path
    private = tuple(filter(_spells_it_out, redaction.redact))
    shared = tuple(each for each in redaction.redact if each not in private)
    files = {
        SHARED_OPTIONS: replace(redaction, redact=shared),
        PRIVATE_OPTIONS: Redaction(redact=private),
    }
    for name, options in files.items():
        if options != Redaction():
            (folder / name).write_bytes(msgspec.yaml.encode(options))
    ignored = folder / ".gitignore"
    lines = ignored.read_text().splitlines() if ignored.exists() else []
    if private and PRIVATE_OPTIONS not in lines:
        ignored.write_text("\n".join([*lines, PRIVATE_OPTIONS, ""]))


def _verdict(decided: Decided) -> str:
    if decided.answer is not None:
        return "answered"
    if not decided.approved:
        return "rejected"
    return "edited" if decided.edited_arguments else "approved"


def file_name(trace: Trace) -> str:
    """The agent and what happened, then the run's id."""
    decided = {each.tool for each in trace.decided}
    events = [f"{each.tool} {_verdict(each)}" for each in trace.decided]
    events += [each.name for each in trace.calls if each.name.rpartition(".")[2] not in decided]
    if trace.error:
        events.insert(0, "guardrail tripped" if trace.has_tripped else "failed")
    told = list(dict.fromkeys(events))[:_MOST_EVENTS_IN_A_NAME] or ["no tools"]
    words = re.findall(r"\w+", " ".join([trace.agent, *told]).lower())
    readable = "-".join(words).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return f"{readable}-{trace.run_id}.json"


def _traces_in(folder: Path) -> list[Path]:
    return sorted(each for each in folder.glob("*") if each.suffix.lower() == ".json")


def files_by_run(folder: Path) -> dict[str, Path]:
    return {file.stem.rpartition("-")[2]: file for file in _traces_in(folder)}


def files_in(path: Path) -> list[Path]:
    """`path` is the folder, or a trace in it."""
    if not (found := [path] if path.is_file() else _traces_in(path)):
        raise SaysoError(f"There are no traces in {path}. Make some with: sayso traces export DIR")
    return found
