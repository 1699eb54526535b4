"""Typed values that the commands, the console and the phone must read alike."""

import re
from decimal import Decimal

from signoff_shared.money import parse_amount

NO_LIMIT = "none"


def is_no_limit(typed: str) -> bool:
    return typed.strip().lower() in (NO_LIMIT, "off")


def as_id(typed: str) -> int | None:
    match = re.fullmatch(r"\s*#?\s*0*([1-9][0-9]{0,14})[\s,]*", typed)
    return int(match[1]) if match else None


def parse_count(typed: str) -> Decimal:
    if re.search(r"\$|usd", typed, re.I):
        raise ValueError(f"{typed!r} is in dollars, and this is a count.")
    return parse_amount(typed)


def parse_whole(typed: str) -> int:
    number = parse_count(typed)
    if number != int(number):
        raise ValueError(f"{typed!r} is not a whole number.")
    return int(number)


def parse_price(typed: str) -> Decimal:
    """In dollars, from "0.60", "$0.60" or "60c". The price of power can be negative: "-4.25" or "-$4.25"."""
    unsigned, minus_signs = re.subn(r"^\s*(\$?)[-−]", r"\1", typed)
    cents = re.fullmatch(r"\s*([\d.,]+)\s*(?:c|¢|cents?)\s*", unsigned, re.I)
    try:
        amount = parse_amount(cents[1]) / 100 if cents else parse_amount(unsigned)
    except ValueError:
        raise ValueError(f"{typed!r} is not a price. Write it like 0.55, 55c, $1,234.50 or -4.25.") from None
    return -amount if minus_signs else amount
