"""Small calls that are hard on a schema checker, by name: the schema, the arguments,
and whether they fit.
"""


def _branch(name):
    terms = {"type": "array", "items": {"$ref": "#/$defs/term"}}
    return {
        "type": "object",
        "properties": {"terms": terms, "op": {"const": name}},
        "required": ["op"],
    }


def _nested(depth):
    return {"terms": [_nested(depth - 1)], "op": "or"} if depth else {"op": "leaf"}


def _field(schema, value, fits, **more):
    return {"type": "object", "properties": {"x": schema}, **more}, {"x": value}, fits


_TERM = {"term": {"anyOf": [_branch("and"), _branch("or"), _branch("leaf")]}}
_DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
_PAIR = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}
_DOUBLING = {f"d{n}": {"allOf": [{"$dynamicRef": f"#/$defs/d{n + 1}"}] * 2} for n in range(30)} | {
    "d30": {}
}

# None stands for a check that is given up.
HARD_INPUTS = {
    "recursive union": _field({"$ref": "#/$defs/term"}, _nested(30), True, **{"$defs": _TERM}),
    "recursive union in draft 7": _field(
        {"$ref": "#/$defs/term"}, _nested(30), True, **{"$defs": _TERM}, **_DRAFT_7
    ),
    "backtracking name": (
        {"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False},
        {"a" * 60 + "!": 1},
        False,
    ),
    "backtracking value": _field({"pattern": "^(a+)+$"}, "a" * 60 + "!", False),
    "one of two patterns": _field({"oneOf": [{"pattern": "^a"}, {"pattern": "^b"}]}, "b", True),
    "lookahead": _field({"pattern": "^(?!0)"}, "1", True),
    "tuple": _field(_PAIR, ["a", 1], True, **_DRAFT_7),
    "tuple with no draft": _field(_PAIR, ["a", "b"], False),
    "cents": _field({"multipleOf": 0.01}, 19.99, True),
    "half a cent": _field({"multipleOf": 0.01}, 19.995, False),
    "unique objects": _field({"uniqueItems": True}, [{"n": n} for n in range(100)], True),
    "doubling": _field({"$ref": "#/$defs/d0"}, "x" * 1000, None, **{"$defs": _DOUBLING}),
    "endless": ({"$ref": "#"}, {}, None),
}
