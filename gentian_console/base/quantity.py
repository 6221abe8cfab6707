"""Kubernetes quantities as exact Decimals: cores, bytes or counts."""

import re
from collections.abc import Iterable, Mapping
from decimal import ROUND_UP, Context, Decimal
from functools import lru_cache

from gentian_console.base.resources import Unit, resource_for

Amounts = dict[str, Decimal]

_WHOLE = ["", "k", "M", "G", "T", "P", "E"]
_DECIMAL = ["n", "u", "m", *_WHOLE]
_BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
_FACTORS = {suffix: Decimal(1000) ** (i - 3) for i, suffix in enumerate(_DECIMAL)} | {
    suffix: Decimal(1024**i) for i, suffix in enumerate(_BINARY)
}
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_QUANTITY = re.compile(rf"({_NUMBER})(?:[eE]([+-]?[0-9]+)|([KMGTPE]i|[numkMGTPE]))?")
_MAX_LENGTH = 64  # characters, and powers of ten
_EXACT = Context(prec=4 * _MAX_LENGTH)
_NANO = Decimal("1e-9")
_TOO_MANY = 1_000_000  # cores or objects. It is what `1M` comes to
ZERO = Decimal(0)


class QuantityError(ValueError):
    pass


def parse(value: object) -> Decimal:
    """Reads a string, or a number that YAML or JSON made of one."""
    if isinstance(value, str):
        return _parse(str(value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise QuantityError('must be a quantity, such as "2", "500m" or "4Gi"')
    return _parse(str(value))


@lru_cache(maxsize=8192)
def _parse(text: str) -> Decimal:
    if len(text) > _MAX_LENGTH:
        raise QuantityError(f"is longer than {_MAX_LENGTH} characters")
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise QuantityError(f"{text!r} is not a quantity; {_suggestion(text)}")
    number, exponent, suffix = match.groups()
    if exponent and abs(int(exponent)) > _MAX_LENGTH:
        raise QuantityError(f"{text!r} is out of range")
    amount = _EXACT.multiply(Decimal(number), Decimal(f"1e{exponent}") if exponent else _FACTORS[suffix or ""])
    # Kubernetes rounds anything finer than a nano-unit away from zero.
    return amount.quantize(_NANO, ROUND_UP, _EXACT)


def _suggestion(text: str) -> str:
    if "\N{NO-BREAK SPACE}" in text:
        return "it has a no-break space (U+00A0), as text from a web page often has. Delete that"
    plain = re.sub(r"[\s_]", "", text)
    if match := re.fullmatch(rf"({_NUMBER})(?:([kmgtpe])(i?)(b?)|cores?|v?cpus?)?", plain, re.IGNORECASE):
        number, unit, binary, _ = match.groups()
        if not unit or _QUANTITY.fullmatch(plain):
            return f"did you mean {plain if unit else number}?"
        decimal = "" if binary else f" or {number}{unit.upper().replace('K', 'k')}"
        return f"did you mean {number}{unit.upper()}i{decimal}?"
    if "," in text:
        return "write it with no thousands separator, and with a point for decimals"
    return "write a number with an optional suffix, such as 2, 500m or 4Gi"


def unit_slip(key: str, amount: Decimal) -> str:
    """Why nobody can mean this amount of this resource. Empty if somebody can."""
    resource = resource_for(key)
    if resource.unit is Unit.BYTES:
        if not 0 < amount < 1024**2:
            return ""
        meant = f"{amount:.0f}Mi or {amount:.0f}Gi" if amount >= 128 else f"{amount:.0f}Gi or {amount:.0f}Mi"
        return f"is only {amount:.0f} bytes; did you mean {meant}?"
    # Some device plugins count their memory in bytes.
    is_extended = resource.unit is Unit.COUNT and key.startswith("requests.")
    if amount < _TOO_MANY or is_extended:
        return ""
    if resource.unit is Unit.CORES:
        return f"is {amount:,.0f} cores; write cores or millicores, such as 16 or 500m, and no unit of memory"
    return f"is {amount:,.0f}; write a plain number, with no unit of memory"


def parse_as(key: str, value: object) -> Decimal:
    """For what a person typed as an amount of this resource."""
    amount = parse(value)
    if cause := unit_slip(key, amount):
        raise QuantityError(cause)
    return amount


def is_bytes(key: str) -> bool:
    return resource_for(key).unit is Unit.BYTES


@lru_cache(maxsize=8192)
def format_quantity(key: str, amount: Decimal) -> str:
    """The canonical form. Bytes take the shorter of their binary and decimal spellings."""
    return format_nanos(key, int(amount.scaleb(9, _EXACT).to_integral_value(ROUND_UP)))


def format_nanos(key: str, nanos: int) -> str:
    if not nanos:
        return "0"
    whole, fraction = divmod(nanos, 10**9)
    if fraction:
        return _scaled(nanos, 1000, _DECIMAL)
    decimal = _scaled(whole, 1000, _WHOLE)
    return min(_scaled(whole, 1024, _BINARY), decimal, key=len) if whole % 1024 == 0 and is_bytes(key) else decimal


def _scaled(number: int, base: int, suffixes: list[str]) -> str:
    step = 0
    while number % base == 0 and step < len(suffixes) - 1:
        number //= base
        step += 1
    return f"{number}{suffixes[step]}"


def parse_all(values: Mapping[str, object] | None) -> Amounts:
    return {key: parse(value) for key, value in (values or {}).items()}


def format_quantities(amounts: Mapping[str, Decimal]) -> dict[str, str]:
    return {key: format_quantity(key, amount) for key, amount in amounts.items()}


def total(parts: Iterable[Amounts]) -> Amounts:
    result: Amounts = {}
    for part in parts:
        for key, amount in part.items():
            result[key] = result[key] + amount if key in result else amount  # a copy would take memory
    return result


def largest(parts: Iterable[Amounts]) -> Amounts:
    result: Amounts = {}
    for part in parts:
        for key, amount in part.items():
            result[key] = max(result.get(key, amount), amount)
    return result


def above_zero(amounts: Amounts) -> Amounts:
    return {key: amount for key, amount in amounts.items() if amount > 0}


def scaled(amounts: Amounts, factor: Decimal | int) -> Amounts:
    return {key: amount * factor for key, amount in amounts.items()}
