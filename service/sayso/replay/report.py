"""Replay results as text, JSON and JUnit XML."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from xml.etree import ElementTree

from sayso.replay.difference import UNGATED, Difference
from sayso.text import counted, visible
from sayso.wire.base import Object


@dataclass
class Outcome:
    """Of one trace: `error` if it could not be run, else its differences in order."""

    name: str
    differences: list[Difference] = field(default_factory=list)
    error: str | None = None
    updated: bool = False

    @property
    def status(self) -> str:
        if self.error:
            return "error"
        if self.updated:
            return "updated"
        return "different" if self.differences else "same"


@dataclass(frozen=True, kw_only=True)
class Gaps:
    """What the word "same" does not cover, over a whole suite."""

    not_checked: list[str]
    not_exercised: list[str]

    @property
    def by_heading(self) -> dict[str, list[str]]:
        sections = {"Not checked": self.not_checked, "No trace exercises": self.not_exercised}
        return {heading: list(map(visible, lines)) for heading, lines in sections.items() if lines}

    def as_text(self) -> str:
        return "\n".join(
            "\n    ".join([f"{heading}:", *lines]) for heading, lines in self.by_heading.items()
        )


def in_words(difference: Difference) -> str:
    where = f" ({difference.where})" if difference.where else ""
    return visible(f"{difference.kind} at {difference.path}{where}: {difference.detail}")


def reported(differences: list[Difference], in_full: bool = False) -> list[Difference]:
    """The first divergence. A lost gate is too grave to wait behind it."""
    return [
        each for at, each in enumerate(differences) if in_full or at == 0 or each.kind == UNGATED
    ]


def grouped(outcomes: list[Outcome], in_full: bool) -> list[tuple[Difference, list[str]]]:
    """Each change once, with the traces that report it."""
    groups: dict[object, list[tuple[Difference, str]]] = defaultdict(list)
    for outcome in outcomes:
        for difference in reported(outcome.differences, in_full):
            groups[difference.signature].append((difference, outcome.name))
    return [
        (found[0][0], list(dict.fromkeys(name for _, name in found)))
        for found in sorted(groups.values(), key=len, reverse=True)
    ]


def as_text(outcomes: list[Outcome], gaps: Gaps, in_full: bool) -> str:
    lines = gaps.as_text().splitlines()
    for difference, names in grouped(outcomes, in_full):
        others = f" and {len(names) - 3} more" if len(names) > 3 else ""
        lines += [in_words(difference), f"    in {', '.join(names[:3])}{others}"]
    lines += [f"could not run {each.name}: {each.error}" for each in outcomes if each.error]
    statuses = [each.status for each in outcomes]
    counts = ", ".join(
        f"{statuses.count(each)} {each}"
        for each in ("same", "different", "updated", "error")
        if each in statuses
    )
    return "\n".join([*lines, f"{counted(len(outcomes), 'trace')}: {counts}."])


def as_json(outcomes: list[Outcome], gaps: Gaps, in_full: bool) -> Object:
    return {
        **asdict(gaps),
        "traces": [{**asdict(each), "status": each.status} for each in outcomes],
        "changes": [
            {**asdict(difference), "traces": names}
            for difference, names in grouped(outcomes, in_full)
        ],
    }


def as_junit(outcomes: list[Outcome], gaps: Gaps) -> bytes:
    """Each gap is a skipped case."""
    skipped = [(heading, line) for heading, lines in gaps.by_heading.items() for line in lines]
    statuses = [each.status for each in outcomes]
    counts = {
        "tests": len(outcomes) + len(skipped),
        "skipped": len(skipped),
        "failures": statuses.count("different"),
        "errors": statuses.count("error"),
    }
    suite = ElementTree.Element(
        "testsuite", {name: str(count) for name, count in counts.items()}, name="sayso replay"
    )
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="replay", name=visible(outcome.name)
        )
        if outcome.error:
            ElementTree.SubElement(case, "error", message=visible(outcome.error))
        elif outcome.status == "different":
            failure = ElementTree.SubElement(
                case, "failure", message=in_words(outcome.differences[0])
            )
            failure.text = "\n".join(map(in_words, outcome.differences))
    for heading, line in skipped:
        case = ElementTree.SubElement(
            suite, "testcase", classname="replay", name=f"{heading}: {line}"
        )
        ElementTree.SubElement(case, "skipped", message=heading)
    return bytes(ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True))
