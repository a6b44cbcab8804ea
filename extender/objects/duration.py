"""Durations as kubectl takes them, such as `10m` and `1h30m`."""

import re

_SECONDS = {"s": 1, "m": 60, "h": 3600}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)([smh])"


def parse_duration(text: str) -> float:
    """In seconds. Raises ValueError for a bare number, whose unit would be a guess."""
    if not re.fullmatch(f"(?:{_PART}){{1,3}}", text.strip(), re.ASCII):
        raise ValueError(f"{text[:40]!r} is not a duration such as 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
