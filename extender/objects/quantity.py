"""Resource quantities such as `1.5Gi` and `250m`, in exact arithmetic."""

import math
import re
from decimal import ROUND_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

Amount = int | Fraction

_BINARY = {suffix: 1024**n for n, suffix in enumerate(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1)}
_DECIMAL = {suffix: 1000**n for n, suffix in enumerate("kMGTPE", 1)}
_FRACTIONAL = {suffix: Decimal(1000) ** -n for n, suffix in enumerate("mun", 1)}
_FACTORS: dict[str, int | Decimal] = {"": 1, **_BINARY, **_DECIMAL, **_FRACTIONAL}

_SYNTAX = re.compile(
    r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d{1,19})|([KMGTPE]i|[numkMGTPE]?))", re.ASCII
)
# Kubernetes rounds up to nine places, and counts in 64 bits, whatever the API server has stored.
_NANO = Decimal("1e-9")
_LARGEST = Decimal(2**63 - 1)
_ARITHMETIC = Context(prec=60, rounding=ROUND_UP, Emax=99, Emin=-99, traps=[])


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
        return self.bytes

    def __repr__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Quantity:
    """Raises ValueError unless `text` has Kubernetes' quantity syntax."""
    match = _SYNTAX.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a quantity such as 10Gi or 500M")
    digits, exponent, suffix = match.groups()
    number = _ARITHMETIC.create_decimal(f"{digits}e{exponent or 0}")
    number = _ARITHMETIC.multiply(number, _FACTORS[suffix or ""])
    value = Fraction(_ARITHMETIC.quantize(max(-_LARGEST, min(number, _LARGEST)), _NANO))
    return Quantity(text, value.numerator if value.denominator == 1 else value)


def format_bytes(size: int) -> str:
    """The shortest exact spelling, so that two different sizes never read alike."""
    units = (_BINARY | _DECIMAL).items()
    spellings = [f"{size // unit}{suffix}" for suffix, unit in units if size % unit == 0]
    return min([str(size), *spellings], key=len)
