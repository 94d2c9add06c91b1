"""A rule's `when`, compiled and evaluated by Google's CEL library."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from cel_expr_python import cel

from sayso.domain.rules import decimals, syntax
from sayso.wire.base import Object, scalars

_OBJECT = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
_OBJECTS = {"args", "annotations", "metadata", "facts"}
VARIABLES = {
    **dict.fromkeys(
        ("tool", "kind", "server", "agent", "run_agent", "requested_by", "tenant"), cel.Type.STRING
    ),
    **dict.fromkeys(sorted(_OBJECTS), _OBJECT),
}
ENVIRONMENT = cel.NewEnv(variables=VARIABLES)

# The library cuts text at a NUL, and cannot take half of a surrogate pair.
_UNSAFE_CHARACTER = re.compile("[\0\ud800-\udfff]")
_RFC_3339 = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII | re.IGNORECASE
)
# The library also reads such text with spaces around it, short fields or a bare offset.
_NEARLY_A_TIMESTAMP = re.compile(r"\s*-?\d+-\d+-\d+T[\d:.Z+\s-]*", re.ASCII | re.IGNORECASE)


class Undecided(Exception):
    """Why it is not known whether a rule matches. The text never quotes a call's values."""


@dataclass(frozen=True)
class Expression:
    program: cel.Expression
    tree: syntax.Node
    variables: frozenset[str]
    reads_timestamps: bool

    def result(self, values: Object) -> cel.Value:
        try:
            return self.program.eval(data=values)
        except RuntimeError:
            raise Undecided("it takes more than 10,000 steps on this call's values") from None


@lru_cache(maxsize=2048)
def parse(when: str) -> Expression | None:
    """None if it is not CEL. Types are not checked: CEL gives ill-typed rules a meaning too."""
    if _UNSAFE_CHARACTER.search(when):
        return None
    try:
        program = ENVIRONMENT.compile(when, disable_check=True)
    except RuntimeError:
        return None
    tree = syntax.tree(program.serialize())
    nodes = {(node.kind, node.text) for node in tree.walk()}
    return Expression(
        program=program,
        tree=tree,
        variables=frozenset(name for name in VARIABLES if ("variable", name) in nodes),
        reads_timestamps=("call", "timestamp") in nodes,
    )


def reads(when: str, variable: str) -> bool:
    expression = parse(when)
    return expression is not None and variable in expression.variables


def _distortion(value: Any, *, as_timestamp: bool) -> str | None:
    """What in a JSON value the library would read as something else."""
    for each in scalars(value):
        if isinstance(each, str):
            if _UNSAFE_CHARACTER.search(each):
                return "a NUL or half of a surrogate pair"
            if (
                as_timestamp
                and _NEARLY_A_TIMESTAMP.fullmatch(each)
                and not _RFC_3339.fullmatch(each)
            ):
                return "a time that is not written as RFC 3339 says"
        elif isinstance(each, int) and not -(2**63) <= each < 2**63:
            return "a whole number beyond 64 bits"
        elif isinstance(each, float) and abs(each) >= 2**53:
            return "a number too large to be compared exactly"
    return None


class Variables:
    """One call's variables. Each is searched for distortions once, and only if a rule names it."""

    def __init__(self, values: Object) -> None:
        self._values = values
        self._distortions: dict[tuple[str, bool], str | None] = {}
        self._numbers_as_text: dict[str, bool] = {}

    def _distortion_of(self, name: str, *, as_timestamp: bool) -> str | None:
        key = (name, as_timestamp)
        if key not in self._distortions:
            self._distortions[key] = _distortion(self._values.get(name), as_timestamp=as_timestamp)
        return self._distortions[key]

    def _holds_a_number_as_text(self, name: str) -> bool:
        if name not in self._numbers_as_text:
            value = self._values[name]
            found = isinstance(value, dict) and any(map(decimals.is_number_as_text, scalars(value)))
            self._numbers_as_text[name] = found
        return self._numbers_as_text[name]

    def satisfy(self, when: str) -> bool:
        """Whether a rule matches. Raises Undecided."""
        result = self.evaluate(when)
        if not isinstance(result, bool):
            raise Undecided("its result is not true or false")
        return result

    def evaluate(self, source: str) -> object:
        """Raises Undecided."""
        if (expression := parse(source)) is None:
            raise Undecided("its `when` is not valid CEL")
        # A variable that is left out is an error only where it is reached: `false && args.x` is
        # false.
        usable: Object = {}
        cause = "it cannot be evaluated on this call's values"
        for name in sorted(expression.variables & self._values.keys()):
            if distortion := self._distortion_of(name, as_timestamp=expression.reads_timestamps):
                cause = f"`{name}` holds {distortion}"
            else:
                usable[name] = self._values[name]
        objects = {name: usable[name] for name in sorted(usable.keys() & _OBJECTS)}
        with_text = [name for name in objects if self._holds_a_number_as_text(name)]
        result = expression.result({name: usable[name] for name in usable.keys() - with_text})
        if with_text and result.type() == cel.Type.ERROR:
            if decimals.would_misread(expression.tree, objects):
                cause = f"`{with_text[0]}` holds a number as text: put `double(…)` around it"
            else:
                result = expression.result(usable)
        if result.type() != cel.Type.ERROR:
            return result.value()
        missing = re.search(r'Key not found in map : "(\w+)"', result.value())
        if missing is None:
            raise Undecided(cause)
        if any(node.text == missing[1] for node in expression.tree.walk()):
            raise Undecided(f"it reads `{missing[1]}`, a field that this call does not have")
        raise Undecided("it reads a field that this call does not have")
