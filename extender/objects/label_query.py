"""Label selectors as text: what `kubectl -l` and the API server's `labelSelector` take."""

import re

from extender.objects.selectors import Requirement, Term

_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")
_PRESENCE = re.compile(r"(!?)\s*([^\s!=()]+)")
_EQUALITY = re.compile(r"([^\s!=]+)\s*(!=|==?)\s*(\S*)")
_MEMBERSHIP = re.compile(r"(\S+)\s+(in|notin)\s*\((.*)\)")
_FORMATS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


def parse_query(text: str) -> Term:
    """Raises ValueError, naming the part at fault."""
    parts = _COMMA_OUTSIDE_PARENTHESES.split(text) if text.strip() else []
    return tuple(_requirement(part.strip()) for part in parts)


def format_query(term: Term) -> str:
    return ",".join(
        f"{r.key}={r.values[0]}"
        if r.operator == "In" and len(r.values) == 1
        else _FORMATS[r.operator].format(key=r.key, values=",".join(r.values))
        for r in term
    )


def _requirement(text: str) -> Requirement:
    requirement = Requirement()
    if match := _PRESENCE.fullmatch(text):
        requirement = Requirement(match[2], "DoesNotExist" if match[1] else "Exists")
    elif match := _EQUALITY.fullmatch(text):
        requirement = Requirement(match[1], "NotIn" if match[2] == "!=" else "In", (match[3],))
    elif match := _MEMBERSHIP.fullmatch(text):
        values = tuple(value.strip() for value in match[3].split(","))
        requirement = Requirement(match[1], "In" if match[2] == "in" else "NotIn", values)
    if not requirement.is_valid():
        raise ValueError(f"{text!r} is not a label selector such as app=db or 'tier in (a,b)'")
    return requirement
