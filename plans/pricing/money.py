"""Money as whole numbers of the currency's smallest unit."""

import re
from decimal import Decimal
from functools import cache, lru_cache

from babel.numbers import format_currency, get_currency_precision

from gentian_console.base.errors import BadInput

_decimals_of = cache(get_currency_precision)  # a month asks for each line of each statement


def parse(field: str, text: str, currency: str) -> int:
    decimals = _decimals_of(currency)
    amount = _number(field, text, currency).scaleb(decimals)
    if amount % 1:
        raise BadInput(field, f"{text.strip()} has more decimals than {currency}, which has {decimals}")
    return int(amount)


def parse_large(field: str, text: str, currency: str) -> int:
    """For an amount that is often in the thousands, which many people write as 18.400."""
    if _decimals_of(currency) != 3 and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text.strip()):
        whole = text.strip().replace(".", "")
        raise BadInput(field, f"{text.strip()} can be read in two ways; for thousands, write {whole}")
    return parse(field, text, currency)


def parse_finer(field: str, text: str, currency: str, most_decimals: int) -> tuple[int, int]:
    """The amount, and by how many decimals it is finer than the currency's smallest unit."""
    number, decimals = _number(field, text, currency), _decimals_of(currency)
    for more_decimals in range(most_decimals - decimals + 1):
        if not (amount := number.scaleb(decimals + more_decimals)) % 1:
            return int(amount), more_decimals
    raise BadInput(field, f"{text.strip()} has more than {most_decimals} decimals")


def _number(field: str, text: str, currency: str) -> Decimal:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?[0-9]{1,12}(\.[0-9]{1,12})?", text):
        hint = "with a point for decimals and no thousands separator" if re.search(r"\d[,' ]\d", text) else "alone"
        example = format_amount(4000, currency)
        raise BadInput(field, f"{text[:30]!r} is not an amount; write the number {hint}, as in {example}")
    return Decimal(text)


def format_amount(amount: int, currency: str, more_decimals: int = 0) -> str:
    return f"{Decimal(amount).scaleb(-_decimals_of(currency) - more_decimals):f}"


def read_stored(text: str, currency: str) -> int:
    """The reverse of `format_amount`."""
    return int(Decimal(text).scaleb(_decimals_of(currency)))


@lru_cache(maxsize=4096)  # a page repeats few amounts many times, and Babel is slow
def for_people(amount: str, currency: str) -> str:
    """It keeps all decimals, which a rate may have more of than its currency."""
    return format_currency(Decimal(amount), currency, locale="en", decimal_quantization=False)


def in_words(amount: int, currency: str) -> str:
    return for_people(format_amount(amount, currency), currency)
