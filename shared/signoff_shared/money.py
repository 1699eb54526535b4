"""Exact amounts, and how they read. An unknown amount is `None` and reads "?", never zero."""

import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated

from pydantic import PlainSerializer

ZERO = Decimal(0)
ONE = Decimal(1)
CENT = Decimal("0.01")
MICRO = Decimal("0.000001")
NANO = Decimal("0.000000001")  # the finest step of a price or a count

_TYPED_AMOUNT = re.compile(r"\$?\s*([1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.\d))(\.\d*)?(?:\s*USDC?)?", re.I | re.A)


def plain(amount: Decimal) -> str:
    """The one spelling of an amount, with no exponent and no trailing zeros, so that digests agree."""
    text = f"{amount:f}"
    return "0" if amount == 0 else text.rstrip("0").rstrip(".") if "." in text else text


Exact = Annotated[Decimal, PlainSerializer(plain, return_type=str, when_used="json")]


def usd(amount: Decimal | None, *, signed: bool = False) -> str:
    """Dollars and cents: "$1,204.50", "-$3.00", or with `signed` "+$3.00"."""
    if amount is None:
        return "?"
    cents = amount.quantize(CENT, ROUND_HALF_UP)
    sign = "-" if cents < 0 else "+" if signed and cents > 0 else ""
    return f"{sign}${abs(cents):,}"


def round_usd(amount: Decimal | None) -> str:
    """With no cents if it has none: "$500", "$12.50"."""
    return usd(amount).removesuffix(".00")


def usd_price(price: Decimal | None) -> str:
    """A price with every decimal that it has: "$0.62", "$0.000012345", "-$4.25".

    One that no market could quote, such as a third of a dollar, is cut to six unless it is tiny.
    """
    if price is None:
        return "?"
    is_fine = price == price.quantize(NANO) or abs(price) < Decimal("0.0001")
    places = len(plain(price.quantize(NANO if is_fine else MICRO)).partition(".")[2])
    return f"{'-' if price < 0 else ''}${abs(price):,.{max(places, 2)}f}"


def quantity(count: Decimal | int | None) -> str:
    """A number of contracts, shares or coins: "1,200", "2.5"."""
    return "?" if count is None else f"{Decimal(plain(Decimal(count))):,f}"


def parse_amount(typed: str) -> Decimal:
    """Read "100", "$1,000.50" or "25 USD". "1,5" could mean two things, so it is refused."""
    match = _TYPED_AMOUNT.fullmatch(typed.strip())
    if not match:
        raise ValueError(f"{typed!r} is not an amount. Write it like 250, 1,000 or 12.50, without a sign.")
    return Decimal(match[1].replace(",", "") + (match[2] or ""))
