"""The depth of well-formed JSON, handled without recursion."""

import re
from itertools import accumulate

MAX_DEPTH = 100

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def is_too_deep(document: bytes) -> bool:
    if len(document) <= 2 * MAX_DEPTH:
        return False
    unescaped = document.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(_STEPS, _NO_STRUCTURE).replace(b'""', b"")
    steps = b"".join(marks.split(b'"')[::2])  # the brackets outside strings, as +1 and -1
    return max(accumulate(memoryview(steps).cast("b")), default=0) > MAX_DEPTH


def prune(document: bytes) -> bytes:
    """The document with null in place of whatever is nested too deeply. Slow."""
    kept: list[bytes] = []
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(document):
        opens, closes = token.groups()
        depth += bool(opens) - bool(closes)
        if opens and depth == MAX_DEPTH + 1:
            kept.append(document[start : token.start()])
        elif closes and depth == MAX_DEPTH:
            start = token.end()
    return b"null".join([*kept, document[start:]] if depth <= MAX_DEPTH else kept)
