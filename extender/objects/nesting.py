"""The depth of well-formed JSON, handled without recursion."""

import re

MAX_DEPTH = 100

_ESCAPE = re.compile(rb"\\.")
_AS_PARENTHESES = bytes.maketrans(b"[{]}", b"(())")
_NO_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def is_too_deep(document: bytes) -> bool:
    if len(document) <= 2 * MAX_DEPTH:
        return False
    marks = _ESCAPE.sub(b"", document).translate(_AS_PARENTHESES, _NO_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])  # those outside strings
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"()", b"")  # takes off the innermost level
        if not brackets:
            break
    return bool(brackets)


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
