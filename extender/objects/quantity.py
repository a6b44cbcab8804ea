"""Resource quantities such as `1.5Gi` and `250m`, in exact arithmetic."""

import math
import re
from fractions import Fraction
from functools import lru_cache

Amount = int | Fraction

_BINARY = {suffix: 1024**n for n, suffix in enumerate(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1)}
_DECIMAL = {suffix: 1000**n for n, suffix in enumerate("kMGTPE", 1)}
_FRACTIONAL = {suffix: Fraction(1, 1000**n) for n, suffix in enumerate("mun", 1)}
_FACTORS: dict[str, Amount] = {"": 1, **_BINARY, **_DECIMAL, **_FRACTIONAL}

# The digit counts are bounded so that no input can ask for a huge power or integer.
_SYNTAX = re.compile(
    r"([+-]?(?:\d{1,64}(?:\.\d{0,64})?|\.\d{1,64}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE]?))",
    re.ASCII,
)


class Quantity:
    """An amount, with the text that it was written as. Build one with `parse_quantity`."""

    __slots__ = ("bytes", "text", "value")

    def __init__(self, text: str, value: Amount) -> None:
        self.text = text
        self.value = value
        self.bytes = math.ceil(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.value == other.value

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Quantity:
    """Raises ValueError unless `text` has Kubernetes' quantity syntax."""
    match = _SYNTAX.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a quantity such as 10Gi or 500M")
    digits, exponent, suffix = match.groups()
    number = Fraction(digits) if "." in digits else int(digits)
    value = number * (Fraction(10) ** int(exponent) if exponent else _FACTORS[suffix])
    return Quantity(text, value.numerator if value.denominator == 1 else value)


def format_bytes(size: int) -> str:
    """The shortest exact spelling, so that two different sizes never read alike."""
    units = (_BINARY | _DECIMAL).items()
    spellings = [f"{size // unit}{suffix}" for suffix, unit in units if size % unit == 0]
    return min([str(size), *spellings], key=len)
