"""Facts: what the application knows about a call, beside what the model said."""

from sayso.wire.base import MAX_FACTS_BYTES, Object, encode, require_finite

# Calls that have the same value here run one at a time.
SUBJECT = "subject"
# What is under this key is only shown.
INFO = "info"


def require_sound(facts: Object | None) -> None:
    """Raises ValueError."""
    if facts is None:
        return
    require_finite(facts=facts)
    if len(encode(facts)) > MAX_FACTS_BYTES:
        raise ValueError(f"`facts` has more than {MAX_FACTS_BYTES:,} bytes")
    if type(facts.get(SUBJECT)) not in (str, int, type(None)):
        raise ValueError(f"the fact `{SUBJECT}` must be text or a whole number")


def subject_of(facts: Object | None) -> str | None:
    subject = (facts or {}).get(SUBJECT)
    return None if subject is None else str(subject).strip() or None


def compared(facts: Object | None) -> Object:
    """Those that an approval rests on."""
    return {name: value for name, value in (facts or {}).items() if name != INFO}


def _comparable(value: object) -> object:
    """Python takes true for 1, and a rule does not. 1.0 is 1 to both."""
    if isinstance(value, dict):
        return {name: _comparable(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_comparable(each) for each in value]
    return isinstance(value, bool), value


def changed_names(before: Object | None, after: Object | None) -> list[str]:
    old, new = compared(before), compared(after)
    return [
        name
        for name in old | new
        if name not in old or name not in new or _comparable(old[name]) != _comparable(new[name])
    ]
